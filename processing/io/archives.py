"""Open a file that may be gzipped, or may lie in a ZIP archive. Nothing is ever unpacked to a named file."""

import errno
import gzip
import hashlib
import io
import os
import stat
import struct
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, BinaryIO

from ..messages import Message
from .limits import (
    ALWAYS_UNPACKED_BYTES,
    BYTES,
    EMPTY,
    IRREGULAR,
    MAX_ARCHIVE_BYTES,
    MAX_FILE_BYTES,
    MAX_GROWTH,
    MAX_MEMBERS,
    ImageReadError,
    check_limit,
    reading,
)
from .nifti import nifti_version

GZIP, ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
IN_MEMORY_BYTES = 2**26  # more is unpacked into a temporary file that has no name, and so cannot be left behind
LOCAL_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the name and the extra field that follow it
ENCRYPTED_FLAG, UTF8_FLAG = 0x1, 0x800

UNPACKED_BYTES, FILES = Message("bytes unpacked", "字节（解压后）"), Message("files an archive", "个文件（每个压缩包）")
ADDRESS = Message("addresses are not fetched: download the file first", "不会访问网址，请先下载文件")
NESTED = Message("an archive inside an archive is not read: unpack it first", "不读取嵌套的压缩包，请先解压")
ENCRYPTED = Message("it is protected by a password: unpack the archive first", "文件有密码保护，请先解压")
OTHER_METHOD = Message("its kind of compression is not read: unpack the archive first", "不支持其压缩方式，请先解压")


class _Unpacking(io.RawIOBase):
    """A stream that is unpacked only as far as it is read, and only once, however the reader seeks."""

    name = ""  # pydicom asks for it

    def __init__(self, source: io.BufferedIOBase, spool: IO[bytes], limit: int) -> None:
        self._source, self._spool, self.limit = source, spool, limit
        self._position = self._unpacked = 0

    def _unpack_to(self, end: int) -> None:
        self._spool.seek(self._unpacked)
        while self._unpacked < end and (chunk := self._source.read(min(end - self._unpacked, 2**20))):
            self._unpacked += self._spool.write(chunk)
            check_limit(self._unpacked, self.limit, UNPACKED_BYTES)

    def readinto(self, buffer: Any) -> int:
        self._unpack_to(self._position + len(buffer))
        self._spool.seek(self._position)
        count = self._spool.readinto(buffer)  # type: ignore[attr-defined]
        self._position += count
        return count

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Seeking to the end also checks the stream's checksum."""
        if whence == io.SEEK_END:
            self._unpack_to(self.limit + 1)
        self._position = offset + (0, self._position, self._unpacked)[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


def _most_unpacked(packed_bytes: int, limit: int = MAX_FILE_BYTES) -> int:
    """Scans shrink to a fifth or so when they are packed. What grows far more is taken for a bomb."""
    return min(limit, max(ALWAYS_UNPACKED_BYTES, MAX_GROWTH * packed_bytes))


def _name_of(member: zipfile.ZipInfo) -> str:
    """A relative path. Windows writes names in its own code page, which in China is GBK, and does not say so."""
    name = member.filename
    if not member.flag_bits & UTF8_FLAG:
        for encoding in ("gbk", "utf-8"):  # the last that fits is the likelier
            with suppress(UnicodeError):
                name = member.filename.encode("cp437").decode(encoding)
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")) or "_"


@lru_cache(16)
def _directory(archive: str, size: int, *version: int) -> dict[str, zipfile.ZipInfo]:
    """Kept, since `ZipFile` would read the whole list of members again for each of them."""
    with zipfile.ZipFile(archive) as opened:
        found = [member for member in opened.infolist() if not member.filename.endswith(("/", "\\"))]
    check_limit(len(found), MAX_MEMBERS, FILES)
    check_limit(sum(member.file_size for member in found), _most_unpacked(size, MAX_ARCHIVE_BYTES), UNPACKED_BYTES)
    named: dict[str, zipfile.ZipInfo] = {}
    for number, member in enumerate(found, 1):
        name = _name_of(member)
        while name in named:
            name = f"{name} ({number})"
        named[name] = member
    return named


def members(archive: str) -> dict[str, zipfile.ZipInfo]:
    """A ZIP archive's files, by the names under which `open_file` finds them, once it is known to be within limits."""
    status = Path(archive).stat()
    return _directory(archive, status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


def _unpacking(source: io.BufferedIOBase, limit: int, resources: ExitStack) -> io.BufferedReader:
    spool = resources.enter_context(SpooledTemporaryFile(IN_MEMORY_BYTES))  # noqa: SIM115
    stream = _Unpacking(source, spool, limit)
    file: Any = io.BufferedReader(stream)
    if nifti_version(file.peek()):  # its header bounds what is read, and a volume's empty air packs very well
        stream.limit = MAX_FILE_BYTES
    return file


def _open_member(archive: Path, name: str, resources: ExitStack) -> tuple[io.BufferedReader, int]:
    member = members(str(archive)).get(name) if zipfile.is_zipfile(archive) else None
    if member is None:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    if member.flag_bits & ENCRYPTED_FLAG:
        raise ImageReadError(ENCRYPTED)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack without bound
        raise ImageReadError(OTHER_METHOD)
    check_limit(member.file_size, _most_unpacked(member.compress_size), UNPACKED_BYTES)
    file = resources.enter_context(archive.open("rb"))
    file.seek(member.header_offset)
    file.seek(sum(LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size))), io.SEEK_CUR)
    return _unpacking(zipfile.ZipExtFile(file, "r", member), member.file_size, resources), member.compress_size


def _open_plain(path: str, resources: ExitStack) -> tuple[io.BufferedReader, int]:
    status = Path(path).stat()
    if not stat.S_ISREG(status.st_mode):
        raise ImageReadError(IRREGULAR)
    file = resources.enter_context(Path(path).open("rb"))  # noqa: SIM115
    if not file.peek().startswith(ZIP):
        check_limit(status.st_size, MAX_FILE_BYTES, BYTES)
    return file, status.st_size


@contextmanager
def open_file(path: str) -> Iterator[BinaryIO]:
    """The content of `a.dcm`, `a.dcm.gz` or `export.zip/a.dcm`, as a stream that can seek. Use it under `reading`."""
    exists = os.path.lexists(path)
    if not exists and "://" in path:
        raise ImageReadError(ADDRESS)
    archive = None if exists else next((parent for parent in Path(path).parents if parent.is_file()), None)
    with ExitStack() as resources:
        if archive:
            file, size = _open_member(archive, Path(path).relative_to(archive).as_posix(), resources)
        else:
            file, size = _open_plain(path, resources)
        if is_gzipped := file.peek().startswith(GZIP):
            file = _unpacking(gzip.GzipFile(fileobj=file), _most_unpacked(size), resources)
        if not file.peek():
            raise ImageReadError(EMPTY)
        if (archive or is_gzipped) and file.peek().startswith((GZIP, *ZIP)):
            raise ImageReadError(NESTED)
        yield file


def content_digest(path: str) -> bytes:
    """The SHA-256 of what `open_file` gives; empty for a file that cannot be read to its end."""
    with suppress(ImageReadError), reading(path), open_file(path) as file:
        return hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]
    return b""
