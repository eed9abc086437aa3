"""What a file may hold, and the one error that reading raises."""

import errno
import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

from m3fm.errors import NOT_A_CHEST

from ..messages import Message

MAX_PIXELS = 50_000_000
MAX_FRAMES = 5_000
MAX_PAGES = 1_000  # of a TIFF file, which has to be walked to be counted
MAX_FILE_BYTES = 4 * 2**30
MAX_PACKED_BYTES = 2**28  # of what has to be in memory whole: a plain image's file, or a compressed frame
MAX_INFLATED_BYTES = 2**26  # of a deflated DICOM file, which has to be inflated to be measured
MAX_MEMBERS, MAX_ARCHIVE_BYTES = 100_000, 32 * 2**30  # of a ZIP archive, unpacked
MAX_GROWTH, ALWAYS_UNPACKED_BYTES = 200, 2**24  # past the second, unpacking may multiply a size by the first

BYTES = Message("bytes", "字节")
# Also in m3fm.errors: transformers copies a class's code when it saves, and fails on an import from another folder.
UNKNOWN_FORMAT = Message(
    "not an image, DICOM or NIfTI file, or its header is corrupt", "不是图像、DICOM 或 NIfTI 文件，或文件头已损坏"
)
EMPTY, IRREGULAR = Message("the file is empty", "文件为空"), Message("not a regular file", "不是普通文件")
TOO_LARGE = Message("too large: over the limit of {0:,} {1}", "过大：超过 {0:,} {1}的上限")
CORRUPT = Message("the file is truncated or corrupt ({0})", "文件不完整或已损坏（{0}）")
NEEDS_PACKAGE = Message("reading this format needs the package {0}: install it", "读取此格式需要安装 {0}")
WITH_CAUSE = Message("{0}: {1}", "{0}：{1}")
SYSTEM_CAUSES = {errno.ENOENT: "文件或文件夹不存在", errno.EACCES: "没有读取权限"}


class ImageReadError(ValueError):
    """An image cannot be read. `message_of` gives its text in both languages; `cause` is that without the name."""

    def __init__(self, cause: str, name: str | None = None) -> None:
        super().__init__(WITH_CAUSE.format(name, cause) if name else cause)
        self.cause = cause


def not_a_chest(cause: Message) -> Message:
    return WITH_CAUSE.format(NOT_A_CHEST, cause)


def system_cause(error: OSError) -> Message:
    english = str(error.strerror).lower()
    return Message(english, SYSTEM_CAUSES.get(error.errno or 0, f"无法读取（{english}）"))


def optional(module: str) -> Any:
    """Import a format's library on first use. An import statement would make every saved checkpoint require it."""
    return import_module(module)


def check_limit(amount: int, limit: int, unit: Message) -> None:
    if amount > limit:
        raise ImageReadError(TOO_LARGE.format(limit, unit))


def check_shape(rows: int, columns: int, frames: int = 1) -> None:
    if min(rows, columns, frames) < 1:
        raise ImageReadError(Message("the image has no pixels", "图像没有像素"))
    check_limit(rows * columns, MAX_PIXELS, Message(f"pixels ({columns} x {rows})", f"像素（现为 {columns} x {rows}）"))
    check_limit(frames, MAX_FRAMES, Message(f"frames ({frames})", f"帧（现为 {frames} 帧）"))


class _Silence:
    """Drops warnings and pydicom's log while any thread is inside. `catch_warnings` alone is not safe in threads."""

    def __init__(self) -> None:
        self._lock, self._inside, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                log, drop = logging.getLogger("pydicom"), lambda record: False
                log.addFilter(drop)
                self._undo.callback(log.removeFilter, drop)
                self._undo.enter_context(warnings.catch_warnings(action="ignore"))
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo.close()


silence = _Silence()


@contextmanager
def reading(name: str | None) -> Iterator[None]:
    """Turn whatever a parser raises into an `ImageReadError`.

    Parsers quote the values that they reject, which may identify a patient, so their messages and warnings are dropped.
    """
    try:
        with silence:
            yield
    except ImageReadError as error:
        raise ImageReadError(error.cause, name) from None
    except ModuleNotFoundError as error:
        raise ImageReadError(NEEDS_PACKAGE.format(error.name), name) from None
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise ImageReadError(system_cause(error), name) from None
        raise ImageReadError(CORRUPT.format(type(error).__name__), name) from None
