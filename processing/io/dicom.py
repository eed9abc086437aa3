"""DICOM files: the header first, then one frame at a time."""

import io
import struct
import zlib
from typing import Any, BinaryIO, Literal, NamedTuple

import numpy as np

from ..imaging.geometry import Turn
from ..messages import Message
from .decompression import decompress
from .dicom_header import Tags, read_header
from .dicom_tags import age_in_years, directions, height, is_ct, refusal, size_mm, text
from .dicom_values import to_frame
from .dicom_views import is_ap, not_frontal
from .info import ImageInfo
from .limits import MAX_PACKED_BYTES, ImageReadError, check_limit, check_shape, optional
from .scan import Frame, Scan

PIXEL_KEYWORDS = {0x10: "PixelData", 0x08: "FloatPixelData", 0x09: "DoubleFloatPixelData"}
PIXEL_VRS = (b"OB", b"OW", b"OF", b"OD", b"UN")
PIXEL_OPTIONS = {
    "rows": "Rows",
    "columns": "Columns",
    "samples_per_pixel": "SamplesPerPixel",
    "planar_configuration": "PlanarConfiguration",
    "photometric_interpretation": "PhotometricInterpretation",
    "bits_allocated": "BitsAllocated",
    "bits_stored": "BitsStored",
    "pixel_representation": "PixelRepresentation",
}
JPEG_FRAME_MARKERS = {0xC0, 0xC1, 0xC2, 0xC3, 0xF7}
ADULT_FROM = 18

FRAME_BYTES = Message("bytes a frame", "字节（每帧）")
NO_ORIENTATION = Message(
    "The slices have no orientation tags, so left and right are assumed.", "图像缺少方位标签，左右为推定。"
)
NO_IMAGE = Message(
    "the file is truncated or corrupt: its header describes no image", "文件不完整或已损坏：文件头未描述图像"
)
NO_PIXELS = Message("the file is truncated: it has no pixel data", "文件不完整：缺少像素数据")
FEWER_PIXELS = Message(
    "the file is truncated: it holds fewer pixels than its header says", "文件不完整：像素少于文件头所述"
)
CHANGED = Message("the file was changed while its study was being read", "读取该检查期间文件被改动")
OTHER_SYNTAX = Message(
    "its transfer syntax is not supported: export it uncompressed", "不支持其传输语法，请以未压缩格式导出"
)
NO_DECODER = Message(
    "{0} needs a decoder: install python-gdcm, pyjpegls and pylibjpeg-openjpeg",
    "{0} 需要解码器，请安装 python-gdcm、pyjpegls 和 pylibjpeg-openjpeg",
)
OTHER_SIZE = Message(
    "the file is corrupt: its compressed image is not of the size in its header",
    "文件已损坏：压缩图像的尺寸与文件头不符",
)
NO_END = Message("the file is truncated: its compressed image has no end", "文件不完整：压缩图像缺少结尾")
UNDECODABLE = Message(
    "the file is truncated or corrupt: its {0} data cannot be decoded", "文件不完整或已损坏：无法解码其 {0} 数据"
)


class KnownHeader(NamedTuple):
    """A header that has passed its checks. Parsing it again would take longer than decoding its slice."""

    tags: Tags
    length: int
    checksum: int


def count_frames(header: Tags) -> int:
    """The number of frames, once the header is known to describe an image within the limits."""
    if not (header.get("Rows") and header.get("Columns")):
        raise ImageReadError(NO_IMAGE)
    frames = int(header.get("NumberOfFrames") or 1)
    check_shape(header.get("Rows"), header.get("Columns"), frames)
    return frames


def remember(dataset: Any, tags: Tags, file: BinaryIO) -> KnownHeader | None:
    """For a plain CT slice, whose tags are small and say all. `file` is as `read_header` left it."""
    is_plain = not (dataset.buffer or tags.get("PerFrameFunctionalGroupsSequence") or _has_palette(tags))
    if not (is_ct(tags) and is_plain):
        return None
    length = file.tell()
    file.seek(0)
    return KnownHeader(tags, length, zlib.crc32(file.read(length)))


def _has_palette(header: Tags) -> bool:
    return text(header, "PhotometricInterpretation") == "PALETTE COLOR"


def _coded_shape(stream: bytes) -> tuple[int, int] | None:
    """The rows and columns that a JPEG, JPEG-LS or JPEG 2000 stream claims, and that its decoder would allocate."""
    if stream[:2] == b"\xff\xd8":
        at = 2
        while stream[at + 1] not in JPEG_FRAME_MARKERS:
            at += 1 if stream[at + 1] == 0xFF else 2 + int.from_bytes(stream[at + 2 : at + 4])
        return struct.unpack_from(">HH", stream, at + 5)
    if (at := stream.find(b"\xff\x4f\xff\x51", 0, 4096)) >= 0:
        right, bottom, left, top = struct.unpack_from(">4I", stream, at + 8)
        return bottom - top, right - left
    return None


class DicomScan(Scan):
    def __init__(self, path: str, file: BinaryIO, known: KnownHeader | None = None) -> None:
        self.path, self._file = path, file
        if known:
            self.header = known.tags
            if zlib.crc32(file.read(known.length)) != known.checksum:
                raise ImageReadError(CHANGED)
        else:
            self._dataset = read_header(file)
            self.header = Tags(self._dataset)
            if inflated := self._dataset.buffer:
                self._file = io.BytesIO(inflated.read())
            if cause := refusal(self.header):
                raise ImageReadError(cause)
        self.frames, self.not_frontal = count_frames(self.header), not_frontal(self.header)
        if is_ct(self.header) and not directions(self.header):
            self.caveats = (NO_ORIENTATION,)

        element = self._file.read(8)
        if len(element) < 8:
            raise ImageReadError(NO_PIXELS)
        order: Literal["little", "big"] = "little" if self.header.is_little_endian else "big"
        self._keyword = PIXEL_KEYWORDS[int.from_bytes(element[2:4], order)]
        # Some files state one encoding and use the other. No length can pass for a VR: it would be odd.
        self._start = self._file.tell() + (4 if element[4:6] in PIXEL_VRS else 0)

    def _decode(self, index: int) -> Frame:
        header, stored = self.header, self._stored(index)
        if _has_palette(header):
            stored = optional("pydicom.pixels").apply_color_lut(stored, self._dataset)
        frame, leads = to_frame(stored, header, index), directions(header, index)
        turn = Turn.upright(*leads or ("L", "F"))
        across, down = size_mm(header, index)
        level, age = height(header, index) if is_ct(header) else None, age_in_years(header)
        info = ImageInfo(
            width_mm=down if turn.transpose else across,
            height_mm=across if turn.transpose else down,
            position_mm=None if level is None else -level,
            ap=is_ap(header),
            sides=True if leads else None,
            child=True if age is not None and age < ADULT_FROM else None,
        )
        return Frame(turn.apply(frame.values), frame.is_hounsfield, info, turn)

    def _stored(self, index: int) -> np.ndarray:
        pydicom = optional("pydicom")
        uid = pydicom.uid
        native = uid.ImplicitVRLittleEndian if self.header.is_little_endian else uid.ExplicitVRBigEndian
        syntax = self.header.syntax or native
        try:
            decoder = pydicom.pixels.get_decoder(syntax)
        except NotImplementedError:
            raise ImageReadError(OTHER_SYNTAX) from None
        if not decoder.is_available:
            raise ImageReadError(NO_DECODER.format(syntax.name))
        options = {name: value for name, key in PIXEL_OPTIONS.items() if (value := self.header.get(key)) is not None}
        options |= {"number_of_frames": self.frames, "pixel_keyword": self._keyword, "pixel_vr": "OW"}
        rows, columns = options["rows"], options["columns"]
        frame_bytes = rows * columns * options["samples_per_pixel"] * options["bits_allocated"] // 8
        check_limit(frame_bytes, MAX_PACKED_BYTES, FRAME_BYTES)

        self._file.seek(0, io.SEEK_END)  # a file from an archive now meets its checksum
        self._file.seek(self._start)
        if decoder.is_native and (options["bits_allocated"], options["samples_per_pixel"]) == (16, 1):
            return self._words(index, options)
        if decoder.is_native:
            return decoder.as_array(self._file, index=index, **options)[0]
        stream = pydicom.encaps.get_frame(self._file, index, number_of_frames=self.frames)
        check_limit(len(stream), MAX_PACKED_BYTES, FRAME_BYTES)
        if syntax != uid.RLELossless:
            if _coded_shape(stream) != (rows, columns):
                raise ImageReadError(OTHER_SIZE)
            if b"\xff\xd9" not in stream[-64:] and not stream.rstrip(b"\x00").endswith(b"\xff\xd9"):
                raise ImageReadError(NO_END)
        pixels = decompress(stream, {**options, "number_of_frames": 1, "transfer_syntax_uid": syntax})
        if pixels is None:
            raise ImageReadError(UNDECODABLE.format(syntax.name))
        return pixels

    def _words(self, index: int, options: dict[str, Any]) -> np.ndarray:
        """A frame of uncompressed 16-bit grey, the usual kind. pydicom would copy it and pass over it twice."""
        kind = f"{'<' if self.header.is_little_endian else '>'}{'ui'[options['pixel_representation']]}2"
        pixels = np.empty((options["rows"], options["columns"]), kind)
        self._file.seek(index * pixels.nbytes, io.SEEK_CUR)
        if self._file.readinto(pixels.view(np.uint8).ravel()) < pixels.nbytes:  # type: ignore[attr-defined]
            raise ImageReadError(FEWER_PIXELS)
        pixels = pixels.astype(kind[1:], copy=False)
        unused = max(0, 16 - (options.get("bits_stored") or 16))  # old files keep overlays in these bits
        extremes = np.array([pixels.min() if options["pixel_representation"] else 0, pixels.max()], pixels.dtype)
        return pixels if np.array_equal(extremes << unused >> unused, extremes) else pixels << unused >> unused
