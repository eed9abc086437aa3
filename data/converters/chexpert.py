"""CheXpert and MIMIC-CXR-JPG, which share CheXpert's labels."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Literal

from ..manifest.cells import PARSERS, projection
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
PATIENT_FOLDER = re.compile(r"patient\d+")
HEADING = re.compile(
    r"^[ \t]*([A-Z][A-Z\d ()/,&._-]*|Findings|Impression):(?!\d)|\b(IMPRESSION|FINDINGS):", re.MULTILINE
)
# What a heading opens, by the first pattern that it holds. The publishers' parser takes the views for findings too.
HEADING_KINDS = {
    "findings": "FINDING",
    "impression": "IMPRESSION|CONCLUSION",
    "other": "RECOMMENDATION|NOTIFICATION|COMPARISON|INDICATION|HISTORY|TECHNIQUE|ADDENDUM|REASON|INFORMATION|WET READ",
    "views": r"\b(?:CHEST|PORTABLE|VIEWS?|FRONTAL|LATERAL|RADIOGRAPHS?|RIBS)\b",
    "title": "EXAM|STUDY",
}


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
    """The images are under `train/` and `valid/`, or as downloaded, in `CheXpert-v1.0 batch N (…)` folders."""
    source.need("train.csv", "valid.csv")
    tables = {"train": source.find("train.csv"), "val": source.find("valid.csv")}
    patients = _patient_folders(source.folder)
    for split, table in tables.items():
        if table is None:
            continue
        for row in source.rows(table, "path", "frontal_lateral", "no_finding", *LABELS):
            # A path starts with the release's folder, which people rename: CheXpert-v1.0/train/patient1/study1/x.jpg
            *_, patient, study, name = re.split(r"[/\\]", row["path"])
            images = [folder / study / name for folder in patients.get(patient, ())]
            yield {
                "images": [str(image) for image in images if image.is_file()][:1],
                **chexpert_labels(row, uncertain, blank),
                "modality": "cxr",
                "patient": patient,
                "split": split,
                **details(view=row["frontal_lateral"], sex=row.get("sex"), age=row.get("age")),
                "projection": projection(row.get("ap_pa")),
                "study": study,
            }


def _patient_folders(root: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for folder, names, _ in os.walk(root, followlinks=True):
        for name in filter(PATIENT_FOLDER.fullmatch, names):
            found[name].append(Path(folder, name))
        names[:] = sorted(name for name in names if not PATIENT_FOLDER.fullmatch(name))
    return found


@lru_cache(maxsize=4096)
def _heading_kind(heading: str) -> str | None:
    heading = heading.strip(" \t:").upper()
    heading = next(iter(get_close_matches(heading, ("FINDINGS", "IMPRESSION"), 1, 0.8)), heading)  # some are mistyped
    return next((kind for kind, pattern in HEADING_KINDS.items() if re.search(pattern, heading)), None)


def report_sections(report: str) -> tuple[str, str]:
    """Findings and impression. A heading such as LUNGS: belongs to the section that it stands in.

    Without a FINDINGS: heading, the findings are under one that names the views, such as `AP VIEW OF THE CHEST:`.
    """
    headings: list[tuple[str, re.Match[str]]] = []
    for match in HEADING.finditer(report):
        kind = _heading_kind(match[0])
        is_inner = kind == "views" and headings and headings[-1][0] in ("findings", "impression", "views")
        if kind and not is_inner:
            headings.append((kind, match))
    ends = [match.start() for _, match in headings[1:]] + [len(report)]
    sections = {kind: report[match.end() : end] for (kind, match), end in zip(headings, ends, strict=False)}
    views = sections.get("views", "")
    is_described = bool(re.search("[a-z]{2}", views))  # and not only dated
    return sections.get("findings", views if is_described else ""), sections.get("impression", "")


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
