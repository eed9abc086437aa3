"""What a DICOM header says an image is. A missing or unknown tag never refuses one: the model checks the pixels."""

import math
import re
from collections.abc import Sequence
from typing import Any

from m3fm.errors import NOT_A_CHEST

from ..messages import Message
from .limits import not_a_chest

OTHER_MODALITIES = {"MR", "US", "PT", "NM", "MG", "XA", "RF", "ES", "IO", "PX", "OP", "OCT", "SM", "XC", "GM", "BMD"}
DOCUMENT_MODALITIES = {"SR", "PR", "KO", "DOC", "SEG", "REG", "RTDOSE", "RTPLAN", "RTSTRUCT", "RTIMAGE"}
FAR_FROM_CHEST = {
    *("HEAD", "SKULL", "BRAIN", "JAW", "SINUS", "ORBIT", "FACE", "PELVIS", "HIP", "EXTREMITY", "LEG", "THIGH"),
    *("FEMUR", "KNEE", "ANKLE", "FOOT", "TOE", "ARM", "HUMERUS", "FOREARM", "ELBOW", "WRIST", "HAND", "FINGER"),
}
# A CT filed under one of these often covers the lungs too, so its pixels decide.
NEAR_CHEST = {"ABDOMEN", "NECK", "SHOULDER", "BREAST", "SPINE", "CSPINE", "TSPINE", "LSPINE", "SSPINE", "COCCYX"}
CHEST = re.compile(r"CHEST|THORAX|THORACIC(?!\W*SPINE)|LUNG|PULMON|胸(?!椎)|肺")
DOSE_PAGE = re.compile(r"DOSE[ _]?(REPORT|INFO|RECORD|SUMMARY)|PATIENT PROTOCOL|CT_SOM\d PROT|剂量报告")
OUR_PICTURE = "M3FM unverified draft findings"  # the series description of what `m3fm serve` sends to a PACS
SCOUT = re.compile(r"LOCALIZER|SCOUT|TOPOGRAM|SURVIEW|SCANOGRAM|定位像")
DIRECTIONS = ("RL", "AP", "FH")  # where each of the patient's axes leads, backwards and forwards
# The longer side of a whole image, in millimetres. Outside these, it was resized and kept its old spacing.
FILM_MM, SLICE_MM = (240, 600), (100, 800)
YEARS_IN = {"D": 1 / 365, "W": 1 / 52, "M": 1 / 12, "Y": 1, "": 1}
RAW_RADIOGRAPH_CLASS = "1.2.840.10008.5.1.4.1.1.1.1.1"
RAW = Message(
    "{0} as it is shown to a reader: a raw image, FOR PROCESSING. Export the one FOR PRESENTATION",
    "不是可供阅片的胸部X线片：此为未处理的原始图像（FOR PROCESSING），请导出 FOR PRESENTATION 图像",
)


def text(header: Any, *keywords: str) -> str:
    """The tags' values in one upper-case string."""
    return " ".join([_as_text(header.get(keyword)) for keyword in keywords]).upper().strip()


def _as_text(value: Any) -> str:
    if isinstance(value, str) or not value:
        return (value or "").strip()
    return " ".join(map(str, value)) if isinstance(value, Sequence) else str(value).strip()


def numbers(value: Any) -> list[float]:
    """A tag's values, however many; none if any is not a number."""
    if value is None:
        return []
    try:
        found = [float(number) for number in ([value] if isinstance(value, str | bytes | int | float) else value)]
    except (ValueError, TypeError):
        return []
    return found if all(map(math.isfinite, found)) else []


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


def _cosines(header: Any, index: int) -> tuple[list[float], list[float]] | None:
    cosines = numbers(frame_tags(header, index, "PlaneOrientationSequence").get("ImageOrientationPatient"))
    return (cosines[:3], cosines[3:]) if len(cosines) == 6 and any(cosines[:3]) and any(cosines[3:]) else None


def directions(header: Any, index: int = 0) -> tuple[str, str] | None:
    """Where a frame's rows and columns lead, if the header says."""
    cosines = _cosines(header, index)
    if cosines is not None and (is_ct(header) or not header.get("PatientOrientation")):
        axes = [vector.index(max(vector, key=abs)) for vector in cosines]
        letters = [DIRECTIONS[axis][int(vector[axis] > 0)] for vector, axis in zip(cosines, axes, strict=True)]
    else:
        letters = [str(value).strip().upper()[:1] for value in header.get("PatientOrientation") or []]
    axes_named = [axis for letter in letters for axis in DIRECTIONS if letter and letter in axis]
    return (letters[0], letters[1]) if len(letters) == len(set(axes_named)) == 2 else None


def height(header: Any, index: int) -> float | None:
    """A slice's place along the patient, in millimetres towards the head."""
    position = numbers(frame_tags(header, index, "PlanePositionSequence").get("ImagePositionPatient"))
    return position[2] if len(position) == 3 else None


def size_mm(header: Any, index: int) -> tuple[float, float] | tuple[None, None]:
    """The stored image's width and height, if a spacing gives a size that a chest image can have."""
    least, most = SLICE_MM if is_ct(header) else FILM_MM
    measures = frame_tags(header, index, "PixelMeasuresSequence")
    for spacing in (numbers(measures.get("PixelSpacing")), numbers(header.get("ImagerPixelSpacing"))):
        is_placeholder = spacing == [1, 1] and not is_ct(header)
        if len(spacing) == 2 and min(spacing) > 0 and not is_placeholder:
            size = spacing[1] * header.get("Columns"), spacing[0] * header.get("Rows")
            if least <= max(size) <= most:
                return size
    return None, None


def age_in_years(header: Any) -> float | None:
    """None also for an age of zero years, which anonymisers write."""
    found = re.fullmatch(r"(\d+) ?([DWMY]?)", text(header, "PatientAge"))
    if not found or (int(found[1]) == 0 and found[2] != "D"):
        return None
    return int(found[1]) * YEARS_IN[found[2]]


def ancillary_kind(header: Any) -> Message | None:
    """What the file is, if it is one of those that come with a study and are not read."""
    words = text(header, "ImageType", "SeriesDescription")
    if OUR_PICTURE.upper() in words:
        return Message("a picture that M3FM made", "M3FM 生成的图片")
    if DOSE_PAGE.search(words):
        return Message("a dose report", "剂量报告")
    if is_ct(header) and SCOUT.search(words):
        return Message("a scout", "定位像")
    name = "" if header.get("Rows") else getattr(header.storage_class, "name", "")
    if ("Storage" in name and "Image Storage" not in name) or text(header, "Modality") in DOCUMENT_MODALITIES:
        return Message("a DICOM file that is not a scan", "非影像的 DICOM 文件")
    return None


def refusal(header: Any) -> Message | None:
    """Why the tags rule the image out, for any model. Only words from this module's own lists are quoted."""
    modality, part, ct = text(header, "Modality"), text(header, "BodyPartExamined"), is_ct(header)
    if kind := ancillary_kind(header):
        return not_a_chest(kind)
    if modality in OTHER_MODALITIES:
        return not_a_chest(Message(f"its modality is {modality}", f"其检查类型为 {modality}"))
    is_elsewhere = part in FAR_FROM_CHEST or (part in NEAR_CHEST and not ct)
    if is_elsewhere and not names_chest(header, *(["StudyDescription"] if ct else [])):
        return not_a_chest(Message(f"its body part is {part}", f"其检查部位为 {part}"))
    if ct and set(directions(header) or ()) & {"H", "F"}:
        english = "a coronal or sagittal CT image, and only axial ones are read"
        return not_a_chest(Message(english, "此为冠状位或矢状位 CT 图像，而模型只读取轴位图像"))
    if "PROCESSING" in text(header, "PresentationIntentType") or header.storage_class == RAW_RADIOGRAPH_CLASS:
        return RAW.format(NOT_A_CHEST)
    return None
