"""Read a DICOM header, and keep the few tags that matter in a form that is small and quick to ask."""

import re
import zlib
from functools import cache, lru_cache
from typing import Any, BinaryIO

from ..messages import Message
from .limits import MAX_INFLATED_BYTES, MAX_PACKED_BYTES, check_limit, optional

DEFLATED = b"1.2.840.10008.1.2.1.99"
DEFLATED_BYTES = Message("bytes for deflated DICOM", "字节（Deflate 压缩的 DICOM）")
UTF_8, GB18030, LATIN_1 = "ISO_IR 192", "GB18030", "ISO_IR 100"
# Three bytes over ASCII in a row, or two that no letter touches: in a Western name, accents stand among letters.
CHINESE = re.compile(rb"[\x81-\xfe]{3}|(?<![A-Za-z])[\x81-\xfe]{2}(?![A-Za-z])")

KEYWORDS = (
    *("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex", "PatientAge"),
    *("PatientWeight", "PatientSize", "InstitutionName", "StationName"),
    *("StudyInstanceUID", "StudyDate", "StudyTime", "StudyID", "AccessionNumber", "StudyDescription"),
    *("SeriesInstanceUID", "FrameOfReferenceUID", "SOPInstanceUID", "SOPClassUID", "InstanceNumber"),
    *("Modality", "ImageType", "SeriesDescription", "BodyPartExamined", "ConvolutionKernel", "PresentationIntentType"),
    *("ViewPosition", "ViewCodeSequence", "PatientOrientation", "PatientOrientationCodeSequence"),
    *("ImageOrientationPatient", "ImagePositionPatient", "PixelSpacing", "ImagerPixelSpacing"),
    *("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"),
    *("Rows", "Columns", "NumberOfFrames", "SamplesPerPixel", "PlanarConfiguration", "PhotometricInterpretation"),
    *("BitsAllocated", "BitsStored", "PixelRepresentation", "PixelPaddingValue", "PixelPaddingRangeLimit"),
    *("RescaleSlope", "RescaleIntercept", "ModalityLUTSequence", "PresentationLUTShape"),
    *("WindowCenter", "WindowWidth", "VOILUTFunction", "VOILUTSequence"),
    *("ShutterShape", "CenterOfCircularShutter", "RadiusOfCircularShutter", "VerticesOfThePolygonalShutter"),
    *("ShutterLeftVerticalEdge", "ShutterRightVerticalEdge"),
    *("ShutterUpperHorizontalEdge", "ShutterLowerHorizontalEdge"),
)
PLACES = {keyword: place for place, keyword in enumerate(KEYWORDS)}


def is_dicom(head: bytes) -> bool:
    """Whether a file starts with DICOM's preamble, or, as old ones do, with one of the first tags of a data set."""
    return head[128:132] == b"DICM" or (head[:2] in (b"\x02\x00", b"\x08\x00") and head[3:4] == b"\x00")


def read_header(file: BinaryIO) -> Any:
    """The pydicom data set before the pixels. The file is left at them; a deflated one's are in the set's `buffer`."""
    head = file.read(2048)
    if DEFLATED in head:  # pydicom inflates such a file whole, however large it grows
        file.seek(144 + int.from_bytes(head[140:144], "little"))
        inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(file.read(MAX_PACKED_BYTES), MAX_INFLATED_BYTES + 1)
        check_limit(len(inflated), MAX_INFLATED_BYTES, DEFLATED_BYTES)
    file.seek(0)
    return optional("pydicom").dcmread(file, stop_before_pixels=True, force=True)


def declared_characters(dataset: Any) -> tuple[str, ...]:
    declared = dataset.get("SpecificCharacterSet") or ()
    return (declared,) if isinstance(declared, str) else tuple(declared)


def _decodes(text: bytes, encoding: str) -> bool:
    return text.decode(encoding, "ignore").encode(encoding) == text


def real_characters(text: bytes, declared: tuple[str, ...]) -> tuple[str, ...]:
    """The character set that text is in. Many devices write GBK or UTF-8, and declare Latin-1 or nothing."""
    if declared not in ((), ("ISO_IR 6",), (LATIN_1,), (UTF_8,)):
        return declared
    if _decodes(text, "utf-8"):
        return (UTF_8,)
    return (GB18030,) if CHINESE.search(text) and _decodes(text, "gb18030") else (LATIN_1,)


@lru_cache(4096)
def _value(tag: int, vr: str | None, data: bytes, little_endian: bool, declared: tuple[str, ...]) -> Any:
    """The slices of a series repeat nearly every tag, so each is converted, and held in memory, once."""
    pydicom = optional("pydicom")
    if vr in (None, "UN") and pydicom.datadict.dictionary_VR(tag) == "US or SS":
        vr = "US"
    raw = pydicom.dataelem.RawDataElement(pydicom.tag.Tag(tag), vr, len(data), data, 0, vr is None, little_endian)
    try:
        encodings = pydicom.charset.convert_encodings(list(real_characters(data, declared)))
        return pydicom.dataelem.convert_raw_data_element(raw, encoding=encodings).value
    except (ValueError, NotImplementedError, pydicom.errors.BytesLengthException):
        return None


@cache
def _places_by_tag() -> dict[int, int]:
    return {optional("pydicom.datadict").tag_for_keyword(keyword): place for keyword, place in PLACES.items()}


class Tags:
    """The values of `KEYWORDS`. `get` is that of a data set, but any other keyword is a `KeyError`."""

    __slots__ = ("_values", "is_little_endian", "storage_class", "syntax")

    def __init__(self, dataset: Any) -> None:
        self.is_little_endian: bool = dataset.original_encoding[1]
        self.syntax = dataset.file_meta.get("TransferSyntaxUID")
        self._values: list[Any] = [None] * len(KEYWORDS)
        places, declared = _places_by_tag(), declared_characters(dataset)
        for element in list(dataset.values()):
            if (place := places.get(int(element.tag))) is None:
                continue
            if not element.is_raw or KEYWORDS[place].endswith("Sequence"):
                self._values[place] = dataset[element.tag].value
            elif element.value:
                data = element.value
                self._values[place] = _value(int(element.tag), element.VR, data, self.is_little_endian, declared)
        self.storage_class = self.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")

    def get(self, keyword: str) -> Any:
        return self._values[PLACES[keyword]]
