"""A draft as a DICOM Structured Report in its study. This is the only output that carries patient identifiers."""

import json
from pathlib import Path
from typing import Any

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from ...processing.io.dicom import is_dicom, read_header
from ...processing.io.images import HEAD_BYTES
from ...processing.io.limits import silence
from .formats import NOTICE, Record, printable

SCHEME = "99M3FM"
SERIES_NUMBER = 9001
REPORT = Code("18748-4", "LN", "Diagnostic Imaging Report")
FINDING = Code("121071", "DCM", "Finding")
COMMENT = Code("121106", "DCM", "Comment")
ALGORITHM = Code("111001", "DCM", "Algorithm Name")
LANGUAGE = Code("121049", "DCM", "Language of Content Item and Descendants")
SOURCE = Code("121112", "DCM", "Source of Measurement")
KEY_IMAGE = Code("113000", "DCM", "Of Interest")
PROBABILITY = Code("PROBABILITY", SCHEME, "Model probability")
NO_UNITS = Code("1", "UCUM", "no units")
CONTAINS, MODIFIES = sr.RelationshipTypeValues.CONTAINS, sr.RelationshipTypeValues.HAS_CONCEPT_MOD

UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
PATIENT_TAGS = ("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "IssuerOfPatientID")
STUDY_TAGS = ("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName", "StudyDescription")


def _evidence(path: str) -> Dataset | None:
    """The tags that tie a report to an image, as text, so that any character set can be written again as UTF-8."""
    with Path(path).open("rb") as file:
        if not is_dicom(file.read(HEAD_BYTES)):
            return None
        file.seek(0)
        header = read_header(file)
    evidence = Dataset()
    for keyword in (*UIDS, *PATIENT_TAGS, *STUDY_TAGS):
        setattr(evidence, keyword, str(header.get(keyword) or ""))
    return evidence if all(evidence.get(keyword) for keyword in UIDS) else None


def _text(name: Code, value: str, relationship: Any = CONTAINS) -> Any:
    return sr.TextContentItem(name, printable(value), relationship)


def _content(record: Record, images: dict[str, Dataset]) -> Any:
    items = [_text(COMMENT, NOTICE), _text(ALGORITHM, f"M3FM {record['model']}")]
    for lang, report in record["reports"].items():
        item = _text(FINDING, report or "-")
        item.ContentSequence = sr.ContentSequence([sr.CodeContentItem(LANGUAGE, Code(lang, "RFC5646", lang), MODIFIES)])
        items.append(item)
    for finding, probability in record["findings"].items():
        item = sr.NumContentItem(PROBABILITY, round(probability, 4), NO_UNITS, relationship_type=CONTAINS)
        item.ContentSequence = sr.ContentSequence([_text(FINDING, finding, MODIFIES)])
        items.append(item)
    if record["not_assessed"]:
        items.append(_text(COMMENT, f"Not assessed: {', '.join(record['not_assessed'])}"))
    items += [_text(COMMENT, warning) for warning in record["warnings"]]

    references: list[tuple[Code, Any, int | None]] = [(SOURCE, image, None) for image in images.values()]
    for name in record["key_slices"]:
        path, _, frame = (name, "", "") if name in images else name.removesuffix(")").rpartition(" (frame ")
        if path in images:
            references.append((KEY_IMAGE, images[path], int(frame) if frame else None))
    for purpose, image, number in references:
        items.append(
            sr.ImageContentItem(purpose, image.SOPClassUID, image.SOPInstanceUID, number, relationship_type=CONTAINS)
        )
    root = sr.ContainerContentItem(REPORT, is_content_continuous=False)
    root.ContentSequence = sr.ContentSequence(items)
    return root


def write_structured_report(record: Record, folder: Path, settings: dict[str, Any]) -> Path:
    """Write a record into `folder`. The same images and `settings` give the same UID, so a rerun doubles nothing.

    Raises:
        ValueError: the study is not DICOM, or its tags cannot be copied.
    """
    with silence:  # pydicom's warnings quote the patient's tags
        images = {path: image for path in record["files"] if (image := _evidence(path)) is not None}
        if not images:
            raise ValueError("the input is not DICOM with study, series and instance UIDs")
        seed = json.dumps([settings, [[image.get(k) for k in UIDS] + [image.PatientID] for image in images.values()]])
        instance = generate_uid(entropy_srcs=[seed, "instance"])
        path = folder / f"{instance}.dcm"
        if path.exists():
            return path
        try:
            document = sr.ComprehensiveSR(
                evidence=list(images.values()),
                content=_content(record, images),
                series_instance_uid=generate_uid(entropy_srcs=[seed, "series"]),
                series_number=SERIES_NUMBER,
                sop_instance_uid=instance,
                instance_number=1,
                manufacturer="M3FM",
                series_description="Unverified draft report",
                specific_character_set="ISO_IR 192",
                is_verified=False,
                is_final=False,
            )
        except (ValueError, TypeError):
            raise ValueError("the patient or study tags are not valid DICOM") from None
        partial = folder / f".{instance}.partial"
        document.save_as(partial, enforce_file_format=True)
    return partial.replace(path)
