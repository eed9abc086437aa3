"""DICOM files: the header first, then one frame at a time."""

import io
import struct
import zlib
from typing import Any, BinaryIO

import numpy as np

from ..imaging.geometry import Turn
from .decompression import decompress
from .dicom_tags import directions, image_info, is_ct, is_lateral, refusal
from .dicom_values import to_frame
from .limits import MAX_INFLATED_BYTES, MAX_PACKED_BYTES, ImageReadError, check_limit, check_shape, optional
from .scan import Frame, Scan

DEFLATED = b"1.2.840.10008.1.2.1.99"
PIXEL_KEYWORDS = {0x10: "PixelData", 0x08: "FloatPixelData", 0x09: "DoubleFloatPixelData"}
JPEG_FRAME_MARKERS = {0xC0, 0xC1, 0xC2, 0xC3, 0xF7}


def is_dicom(head: bytes) -> bool:
    """Whether a file starts with DICOM's preamble, or, as old ones do, with one of the first tags of a data set."""
    return head[128:132] == b"DICM" or (head[:2] in (b"\x02\x00", b"\x08\x00") and head[3:4] == b"\x00")


def read_header(file: BinaryIO) -> Any:
    """The tags before the pixels. The file is left at the pixel data."""
    head = file.read(2048)
    if DEFLATED in head:  # pydicom inflates such a file whole, however large it grows
        file.seek(144 + int.from_bytes(head[140:144], "little"))
        inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(file.read(MAX_PACKED_BYTES), MAX_INFLATED_BYTES + 1)
        check_limit(len(inflated), MAX_INFLATED_BYTES, "bytes for deflated DICOM")
    file.seek(0)
    return optional("pydicom").dcmread(file, stop_before_pixels=True, force=True)


def count_frames(header: Any) -> int:
    """The number of frames, once the header is known to describe an image within the limits."""
    if not (header.get("Rows") and header.get("Columns")):
        raise ImageReadError("the file is truncated or corrupt: its header describes no image")
    frames = int(header.get("NumberOfFrames") or 1)
    check_shape(header.Rows, header.Columns, frames)
    return frames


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
    def __init__(self, path: str, file: BinaryIO) -> None:
        self.path, self.header = path, read_header(file)
        if cause := refusal(self.header):
            raise ImageReadError(cause)
        self.frames, self.is_lateral = count_frames(self.header), is_lateral(self.header)
        if is_ct(self.header) and not directions(self.header):
            self.caveats = ("The slices have no orientation tags, so left and right are assumed.",)

        self._file = self.header.buffer or file  # a deflated file is read from memory
        self._implicit, self._little = self.header.original_encoding
        element = self._file.read(8 if self._implicit else 12)
        if len(element) < 8:
            raise ImageReadError("the file is truncated: it has no pixel data")
        self._keyword = PIXEL_KEYWORDS[int.from_bytes(element[2:4], "little" if self._little else "big")]
        self._start = self._file.tell()

    def _decode(self, index: int) -> Frame:
        frame = to_frame(self._stored(index), self.header, index)
        turn, info = Turn.upright(*directions(self.header, index) or ("L", "F")), image_info(self.header, index)
        if turn.transpose:
            info = info._replace(width_mm=info.height_mm, height_mm=info.width_mm)
        return Frame(turn.apply(frame.values), frame.is_hounsfield, info, turn)

    def _stored(self, index: int) -> np.ndarray:
        pydicom = optional("pydicom")
        uid = pydicom.uid
        native = uid.ImplicitVRLittleEndian if self._little else uid.ExplicitVRBigEndian
        syntax = self.header.file_meta.get("TransferSyntaxUID") or native
        try:
            decoder = pydicom.pixels.get_decoder(syntax)
        except NotImplementedError:
            raise ImageReadError("its transfer syntax is not supported: export it uncompressed") from None
        if not decoder.is_available:
            raise ImageReadError(f"{syntax.name} needs a decoder: install python-gdcm, pyjpegls and pylibjpeg-openjpeg")
        options = pydicom.pixels.as_pixel_options(self.header, pixel_keyword=self._keyword, pixel_vr="OW")
        options.pop("extended_offsets", None)
        rows, columns = options["rows"], options["columns"]
        frame_bytes = rows * columns * options["samples_per_pixel"] * options["bits_allocated"] // 8
        check_limit(frame_bytes, MAX_PACKED_BYTES, "bytes a frame")

        self._file.seek(self._start)
        if decoder.is_native:
            source = io.BytesIO(self._file.read()) if self.header.buffer else self._file
            return decoder.as_array(source, index=index, **options)[0]
        stream = pydicom.encaps.get_frame(self._file, index, number_of_frames=self.frames)
        check_limit(len(stream), MAX_PACKED_BYTES, "bytes a frame")
        if syntax != uid.RLELossless:
            if _coded_shape(stream) != (rows, columns):
                raise ImageReadError("the file is corrupt: its compressed image is not of the size in its header")
            if b"\xff\xd9" not in stream[-64:] and not stream.rstrip(b"\x00").endswith(b"\xff\xd9"):
                raise ImageReadError("the file is truncated: its compressed image has no end")
        pixels = decompress(stream, {**options, "number_of_frames": 1, "transfer_syntax_uid": syntax})
        if pixels is None:
            raise ImageReadError(f"the file is truncated or corrupt: its {syntax.name} data cannot be decoded")
        return pixels
