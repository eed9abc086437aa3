"""The little that grouping needs to know of each file, read without decoding it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...processing.io import dicom_tags as tags
from ...processing.io.dicom import count_frames, is_dicom, read_header
from ...processing.io.images import HEAD_BYTES, open_scan
from ...processing.io.limits import ImageReadError, check_file, reading
from ...processing.io.nifti import NiftiScan
from .loading import Part

LUNG_KERNELS = ("LUNG", "B50", "B60", "B70", "B80", "BL5", "BL6", "I70", "FC5", "YB", "YC", "肺窗")
PROJECTIONS = ("MIP", "MINIP", "VRT", "PROJECTION", "SECONDARY")


@dataclass(slots=True)
class Header:
    """`error` says why the file cannot be read; `ancillary` what it is, if it is to be skipped for that."""

    path: str
    parts: tuple[Part, ...] = ()
    error: str | None = None
    is_dicom: bool = False
    is_ct: bool = False
    is_lateral: bool = False
    ancillary: str | None = None
    patient: bytes = b""  # a digest of the identifiers; empty if there are none
    study: str = ""
    series: str = ""
    instance: str = ""
    shape: tuple[int, int] = (0, 0)
    number: float = 0
    heights: tuple[float | None, ...] = ()
    is_projection: bool = False
    is_chest: bool = False
    has_lung_kernel: bool = False


def _parts(path: str, frames: int, word: str = "frame") -> tuple[Part, ...]:
    return tuple(Part(path, i, f"{path} ({word} {i + 1})" if frames > 1 else path) for i in range(frames))


def _fill_from_tags(header: Header, data: Any) -> None:
    identity = [tags.text(data, keyword).rstrip("^") for keyword in ("PatientID", "PatientName", "PatientBirthDate")]
    header.patient = hashlib.sha256(repr(identity).encode()).digest() if any(identity) else b""
    header.study, header.series = tags.text(data, "StudyInstanceUID"), tags.text(data, "SeriesInstanceUID")
    header.instance = tags.text(data, "SOPInstanceUID")
    header.is_ct, header.is_lateral = tags.is_ct(data), tags.is_lateral(data)
    header.ancillary = tags.ancillary_kind(data)
    if cause := tags.refusal(data):
        raise ImageReadError(cause)
    frames = count_frames(data)
    header.shape = data.Rows, data.Columns
    header.number = next(iter(tags.numbers(data.get("InstanceNumber"))), 0)
    header.heights = tuple(tags.height(data, index) for index in range(frames))
    header.is_projection = any(word in tags.text(data, "ImageType", "SeriesDescription") for word in PROJECTIONS)
    header.is_chest = tags.names_chest(data)
    header.has_lung_kernel = any(k in tags.text(data, "ConvolutionKernel", "SeriesDescription") for k in LUNG_KERNELS)
    header.parts = _parts(header.path, frames)


def inspect(path: str) -> Header:
    """Describe a file. A fault is returned in the header, with what was learnt before it."""
    header = Header(path)
    try:
        with reading(path):
            check_file(path)
            with Path(path).open("rb") as file:
                header.is_dicom = is_dicom(file.read(HEAD_BYTES))
                if header.is_dicom:
                    file.seek(0)
                    _fill_from_tags(header, read_header(file))
                    return header
        with open_scan(path) as scan:
            if isinstance(scan, NiftiScan):
                header.parts = _parts(path, scan.frames, "slice")[:: 1 if scan.from_head else -1]
            else:
                header.parts = _parts(path, scan.frames)
    except ImageReadError as error:
        header.error = error.cause
    return header
