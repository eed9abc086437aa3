"""What a DICOM header says an image is. A missing or unknown tag never refuses one: the model checks the pixels."""

import re
from typing import Any

import numpy as np

from .info import ImageInfo
from .limits import NOT_A_CHEST

OTHER_MODALITIES = {"MR", "US", "PT", "NM", "MG", "XA", "RF", "ES", "IO", "PX", "OP", "OCT", "SM", "XC", "GM", "BMD"}
DOCUMENT_MODALITIES = {"SR", "PR", "KO", "DOC", "SEG", "REG", "RTDOSE", "RTPLAN", "RTSTRUCT", "RTIMAGE"}
FAR_FROM_CHEST = {
    *("HEAD", "SKULL", "BRAIN", "JAW", "SINUS", "ORBIT", "FACE", "PELVIS", "HIP", "EXTREMITY", "LEG", "THIGH"),
    *("FEMUR", "KNEE", "ANKLE", "FOOT", "TOE", "ARM", "HUMERUS", "FOREARM", "ELBOW", "WRIST", "HAND", "FINGER"),
}
# A CT filed under one of these often covers the lungs too, so its pixels decide.
NEAR_CHEST = {"ABDOMEN", "NECK", "SHOULDER", "BREAST", "SPINE", "CSPINE", "TSPINE", "LSPINE", "SSPINE", "COCCYX"}
CHEST = re.compile(r"CHEST|THORAX|THORACIC(?!\W*SPINE)|LUNG|PULMON|胸(?!椎)|肺")
LATERAL = re.compile(r"(?<![A-Z])(LL|RL|LAT|LATERAL)(?![A-Z])|侧位")
FRONTAL = re.compile(r"(?<![A-Z])(AP|PA|FRONTAL|DECUB\w*)(?![A-Z])|正")
DOSE_PAGE = re.compile(r"DOSE[ _]?(REPORT|INFO|RECORD|SUMMARY)|PATIENT PROTOCOL|CT_SOM\d PROT|剂量报告")
SCOUT = re.compile(r"LOCALIZER|SCOUT|TOPOGRAM|SURVIEW|SCANOGRAM|定位像")
DIRECTIONS = ("RL", "AP", "FH")  # where each of the patient's axes leads, backwards and forwards
PROJECTION = re.compile(r"(?<![A-Z])(AP|PA)(?![A-Z])")
# The longer side of a whole image, in millimetres. Outside these, it was resized and kept its old spacing.
FILM_MM, SLICE_MM = (240, 600), (100, 800)
YEARS_IN = {"D": 1 / 365, "W": 1 / 52, "M": 1 / 12, "Y": 1, "": 1}
ADULT_FROM = 18


def text(header: Any, *keywords: str) -> str:
    return " ".join(str(header.get(keyword) or "").strip() for keyword in keywords).upper().strip()


def numbers(value: Any) -> list[float]:
    """A tag's values, however many; none if any is not a number."""
    try:
        found = np.asarray([] if value is None else value, dtype=float).ravel()
    except ValueError:
        return []
    return found.tolist() if np.isfinite(found).all() else []


def frame_tags(header: Any, index: int, group: str) -> Any:
    """The data set that holds a functional group's tags for one frame: its own, the shared one, or the header."""
    for keyword, item in (("PerFrameFunctionalGroupsSequence", index), ("SharedFunctionalGroupsSequence", 0)):
        items = header.get(keyword) or []
        if item < len(items) and items[item].get(group):
            return items[item].get(group)[0]
    return header


def is_ct(header: Any) -> bool:
    return text(header, "Modality") == "CT" or text(header, "SOPClassUID").startswith("1.2.840.10008.5.1.4.1.1.2.")


def names_chest(header: Any, *keywords: str) -> bool:
    return bool(CHEST.search(text(header, "BodyPartExamined", "SeriesDescription", *keywords)))


def _cosines(header: Any, index: int) -> np.ndarray | None:
    cosines = numbers(frame_tags(header, index, "PlaneOrientationSequence").get("ImageOrientationPatient"))
    return np.reshape(cosines, (2, 3)) if len(cosines) == 6 and any(cosines[:3]) and any(cosines[3:]) else None


def directions(header: Any, index: int = 0) -> tuple[str, str] | None:
    """Where a frame's rows and columns lead, if the header says."""
    cosines = _cosines(header, index)
    if cosines is not None and (is_ct(header) or not header.get("PatientOrientation")):
        axes = np.abs(cosines).argmax(axis=1)
        letters = [DIRECTIONS[axis][int(vector[axis] > 0)] for vector, axis in zip(cosines, axes, strict=True)]
    else:
        letters = [str(value).strip().upper()[:1] for value in header.get("PatientOrientation") or []]
    axes_named = [axis for letter in letters for axis in DIRECTIONS if letter and letter in axis]
    return (letters[0], letters[1]) if len(letters) == len(set(axes_named)) == 2 else None


def height(header: Any, index: int) -> float | None:
    """A slice's place along the patient, in millimetres towards the head."""
    position = numbers(frame_tags(header, index, "PlanePositionSequence").get("ImagePositionPatient"))
    return position[2] if len(position) == 3 else None


def is_lateral(header: Any) -> bool:
    if is_ct(header):
        return False
    coded = [text(item, "CodeMeaning") for item in header.get("ViewCodeSequence") or []]
    for words in (text(header, "ViewPosition"), *coded, text(header, "SeriesDescription")):
        if LATERAL.search(words) and not FRONTAL.search(words):
            return True
        if FRONTAL.search(words) and not LATERAL.search(words):
            return False
    return bool(set(directions(header) or ()) & {"A", "P"})


def _size_mm(header: Any, index: int) -> tuple[float, float] | tuple[None, None]:
    """The stored image's width and height, if a spacing gives a size that a chest image can have."""
    least, most = SLICE_MM if is_ct(header) else FILM_MM
    measures = frame_tags(header, index, "PixelMeasuresSequence")
    for spacing in (numbers(measures.get("PixelSpacing")), numbers(header.get("ImagerPixelSpacing"))):
        is_placeholder = spacing == [1, 1] and not is_ct(header)
        if len(spacing) == 2 and min(spacing) > 0 and not is_placeholder:
            size = spacing[1] * header.Columns, spacing[0] * header.Rows
            if least <= max(size) <= most:
                return size
    return None, None


def _is_ap(header: Any) -> bool | None:
    for keyword in ("ViewPosition", "SeriesDescription"):
        if len(named := set(PROJECTION.findall(text(header, keyword)))) == 1:
            return named == {"AP"}
    return None


def age_in_years(header: Any) -> float | None:
    """None also for an age of zero years, which anonymisers write."""
    found = re.fullmatch(r"(\d+) ?([DWMY]?)", text(header, "PatientAge"))
    if not found or (int(found[1]) == 0 and found[2] != "D"):
        return None
    return int(found[1]) * YEARS_IN[found[2]]


def image_info(header: Any, index: int) -> ImageInfo:
    """Of a frame as it is stored."""
    level, age = height(header, index) if is_ct(header) else None, age_in_years(header)
    return ImageInfo(
        *_size_mm(header, index),
        position_mm=None if level is None else -level,
        ap=None if is_ct(header) else _is_ap(header),
        sides=True if directions(header, index) else None,
        child=True if age is not None and age < ADULT_FROM else None,
    )


def ancillary_kind(header: Any) -> str | None:
    """What the file is, if it is one of those that come with a study and are not read."""
    words = text(header, "ImageType", "SeriesDescription")
    if DOSE_PAGE.search(words):
        return "a dose report"
    if is_ct(header) and SCOUT.search(words):
        return "a scout"
    storage = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    name = getattr(storage, "name", "")
    is_document = "Storage" in name and "Image Storage" not in name and "Rows" not in header
    if is_document or text(header, "Modality") in DOCUMENT_MODALITIES:
        return "a DICOM file that is not a scan"
    return None


def refusal(header: Any) -> str | None:
    """Why the tags rule the image out, for any model. Only words from this module's own lists are quoted."""
    modality, part = text(header, "Modality"), text(header, "BodyPartExamined")
    elsewhere = FAR_FROM_CHEST if is_ct(header) else FAR_FROM_CHEST | NEAR_CHEST
    if kind := ancillary_kind(header):
        return f"{NOT_A_CHEST}: {kind}"
    if modality in OTHER_MODALITIES:
        return f"{NOT_A_CHEST}: its modality is {modality}"
    if part in elsewhere and not names_chest(header, *(["StudyDescription"] if is_ct(header) else [])):
        return f"{NOT_A_CHEST}: its body part is {part}"
    if is_ct(header) and set(directions(header) or ()) & {"H", "F"}:
        return f"{NOT_A_CHEST}: a coronal or sagittal CT image, and only axial ones are read"
    return None
