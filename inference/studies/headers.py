"""The little that grouping needs to know of each file, read without decoding it."""

from dataclasses import dataclass, field
from typing import BinaryIO

from ...processing.io.archives import open_file
from ...processing.io.dicom import count_frames, remember
from ...processing.io.dicom_header import Tags, is_dicom, read_header
from ...processing.io.dicom_tags import ancillary_kind, height, is_ct, names_chest, numbers, refusal, text
from ...processing.io.dicom_views import not_frontal
from ...processing.io.identity import Identity, identity_of
from ...processing.io.images import HEAD_BYTES, open_scan
from ...processing.io.limits import EMPTY, IRREGULAR, UNKNOWN_FORMAT, ImageReadError, reading
from ...processing.io.nifti import NiftiScan
from ...processing.io.other_formats import is_document, passes_for_study
from .loading import Part

LUNG_KERNELS = ("LUNG", "B50", "B60", "B70", "B80", "BL5", "BL6", "I70", "FC5", "YB", "YC", "肺窗")
PROJECTIONS = ("MIP", "MINIP", "VRT", "PROJECTION")
MOST_FILMS = 4  # a TIFF file with more pages is a stack of slices


@dataclass(slots=True)
class Header:
    """
    Attributes:
        error: Why the file cannot be read.
        ancillary: What it is, if it comes with studies and is to be skipped for that.
        is_stray: Whether it is no image, and nobody would take it for one.
        is_stack: Whether it is not DICOM, and holds the slices of a scan.
        not_frontal: The error for a model that reads frontal radiographs only, if the tags name another view.
    """

    path: str
    parts: tuple[Part, ...] = ()
    error: str | None = None
    ancillary: str | None = None
    is_stray: bool = False
    is_stack: bool = False
    is_dicom: bool = False
    is_ct: bool = False
    not_frontal: str | None = None
    identity: Identity = field(default_factory=Identity)
    study: str = ""
    series: str = ""
    frame_of_reference: str = ""
    instance: str = ""
    shape: tuple[int, int] = (0, 0)
    number: float = 0
    heights: tuple[float | None, ...] = ()
    is_projection: bool = False
    is_secondary: bool = False
    is_chest: bool = False
    has_lung_kernel: bool = False

    @property
    def patient(self) -> bytes:
        """A digest of the patient's identifiers; empty if they do not tell one patient from another."""
        return b"" if self.identity.is_anonymous else self.identity.person


def _parts(path: str, frames: int, word: str = "frame") -> tuple[Part, ...]:
    return tuple(Part(path, i, f"{path} ({word} {i + 1})" if frames > 1 else path) for i in range(frames))


def _fill_from_tags(header: Header, file: BinaryIO) -> None:
    dataset = read_header(file)
    data = Tags(dataset)
    header.identity = identity_of(data)
    header.study, header.series = text(data, "StudyInstanceUID"), text(data, "SeriesInstanceUID")
    header.instance = text(data, "SOPInstanceUID")
    header.frame_of_reference = text(data, "FrameOfReferenceUID")
    header.is_ct, header.not_frontal = is_ct(data), not_frontal(data)
    if cause := refusal(data):
        header.ancillary = ancillary_kind(data)
        raise ImageReadError(cause)
    frames = count_frames(data)
    header.shape = data.get("Rows"), data.get("Columns")
    header.number = next(iter(numbers(data.get("InstanceNumber"))), 0)
    header.heights = tuple(height(data, index) for index in range(frames))
    kind, kernel = (text(data, keyword, "SeriesDescription") for keyword in ("ImageType", "ConvolutionKernel"))
    header.is_projection, header.is_secondary = any(word in kind for word in PROJECTIONS), "SECONDARY" in kind
    header.is_chest, header.has_lung_kernel = names_chest(data), any(word in kernel for word in LUNG_KERNELS)
    known = remember(dataset, data, file)
    header.parts = tuple(part._replace(known=known) for part in _parts(header.path, frames))


def inspect(path: str) -> Header:
    """Describe a file. A fault is returned in the header, with what was learnt before it."""
    header, head = Header(path), b""
    try:
        with reading(path), open_file(path) as file:
            header.is_dicom = is_dicom(head := file.read(HEAD_BYTES))
            if header.is_dicom:
                file.seek(0)
                _fill_from_tags(header, file)
                return header
        with open_scan(path) as scan:
            if isinstance(scan, NiftiScan):
                header.parts = _parts(path, scan.frames, "slice")[:: 1 if scan.from_head else -1]
                header.is_stack = scan.frames > 1
            else:
                header.parts, header.is_stack = _parts(path, scan.frames), scan.frames > MOST_FILMS
    except ImageReadError as error:
        header.error = error.cause
        is_unknown = error.cause in (UNKNOWN_FORMAT, EMPTY, IRREGULAR) and not passes_for_study(path, head)
        header.is_stray = not header.is_dicom and (is_unknown or is_document(path))
    return header
