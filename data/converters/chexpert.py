"""CheXpert and MIMIC-CXR-JPG, which share CheXpert's labels."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from ..manifest.cells import PARSERS
from ..manifest.tables import Cells
from .folder import DatasetFolder, details, verdicts
from .reported import Sections, chosen, frontal_first

Uncertain = Literal["unknown", "present", "absent"]
Blank = Literal["unknown", "absent"]

SAME_NAME = ("atelectasis", "cardiomegaly", "consolidation", "edema", "pneumonia", "pneumothorax", "fracture")
LABELS = {
    **{name: name for name in (*SAME_NAME, "enlarged_cardiomediastinum", "lung_lesion", "pleural_other")},
    "lung_opacity": "opacity",
    "pleural_effusion": "effusion",
    "support_devices": "devices",
}
HEADING = re.compile(r"^[ \t]*([A-Z][A-Z ()/,&-]*|Findings|Impression):|\b(IMPRESSION):", re.MULTILINE)
REPORT_HEADINGS = re.compile(
    "FINDING|IMPRESSION|CONCLUSION|RECOMMENDATION|NOTIFICATION|COMPARISON|INDICATION|HISTORY|TECHNIQUE|EXAM|ADDENDUM"
)


def chexpert_labels(row: dict[str, str], uncertain: Uncertain, blank: Blank) -> Cells:
    """'No Finding' says that every disease is absent. It says nothing of devices."""
    meaning = {"unknown": None, "present": True, "absent": False}
    codes = {"1": True, "0": False, "-1": meaning[uncertain], "": meaning[blank]}
    normal = row["no_finding"].removesuffix(".0") == "1"
    found = {}
    for column, label in LABELS.items():
        code = row[column].removesuffix(".0")
        if code not in codes:
            raise ValueError(f"the label '{column}' must be 1, 0, -1 or blank")
        found[label] = False if normal and not code and label != "devices" else codes[code]
    return verdicts(**found)


def chexpert(source: DatasetFolder, uncertain: Uncertain = "unknown", blank: Blank = "unknown") -> Iterator[Cells]:
    tables = {"train": source.need("train.csv"), "val": source.find("valid.csv")}
    for split, table in tables.items():
        if table is None:
            continue
        for row in source.rows(table, "path", "frontal_lateral", "no_finding", *LABELS):
            # A path starts with the release's folder, which people rename: CheXpert-v1.0/train/patient1/study1/x.jpg
            *_, part, patient, study, name = re.split(r"[/\\]", row["path"])
            image = table.parent / part / patient / study / name
            yield {
                "images": [str(image)] if image.is_file() else [],
                **chexpert_labels(row, uncertain, blank),
                "modality": "cxr",
                "patient": patient,
                "split": split,
                **details(view=row["frontal_lateral"], sex=row.get("sex"), age=row.get("age")),
                "study": study,
            }


def report_sections(report: str) -> tuple[str, str]:
    """Findings and impression. A heading such as LUNGS: belongs to the section that it stands in."""
    headings = [match for match in HEADING.finditer(report) if REPORT_HEADINGS.search(match[0].upper())]
    ends = [match.start() for match in headings[1:]] + [len(report)]
    findings = impression = ""
    for match, end in zip(headings, ends, strict=False):
        if "FINDING" in match[0].upper():
            findings = report[match.end() : end]
        elif re.search("IMPRESSION|CONCLUSION", match[0].upper()):
            impression = report[match.end() : end]
    return findings, impression


def mimic_cxr(
    source: DatasetFolder, sections: Sections = "findings", uncertain: Uncertain = "unknown", blank: Blank = "unknown"
) -> Iterator[Cells]:
    """One record a study, with its frontal views first."""
    views, labels = {}, {}
    if table := source.find("mimic-cxr-*-metadata.csv*"):
        views = {r["dicom_id"]: details(view=r["viewposition"])["view"] for r in source.rows(table, "viewposition")}
    if table := source.find("mimic-cxr-*-chexpert.csv*"):
        rows = source.rows(table, "study_id", "no_finding", *LABELS)
        labels = {row["study_id"]: chexpert_labels(row, uncertain, blank) for row in rows}
    table = source.need("mimic-cxr-*-split.csv*")
    studies = defaultdict(list)
    for row in source.rows(table, "dicom_id", "study_id", "subject_id", "split"):
        studies[row["subject_id"], row["study_id"], PARSERS["split"](row["split"])].append(row["dicom_id"])
    # The reports are a separate download, which may have been unpacked over the images or beside them.
    roots = [table.parent / "files", *sorted(source.folder.glob("*/files"))]
    for (patient, study, split), names in studies.items():
        place = Path(f"p{patient[:2]}", f"p{patient}", f"s{study}")
        images = {name: roots[0] / place / f"{name}.jpg" for name in names}
        report = next(filter(Path.is_file, (root / f"{place}.txt" for root in roots)), None)
        yield {
            **frontal_first([(views.get(name), str(image)) for name, image in images.items() if image.is_file()]),
            "report_en": chosen(sections, *report_sections(report.read_text(source.encoding))) if report else None,
            **labels.get(study, {}),
            "modality": "cxr",
            "patient": patient,
            "split": split,
            "study": study,
        }
