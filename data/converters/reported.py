"""Converters for the public sets that have reports. Each function yields a manifest's records."""

import logging
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

from ..manifest.cells import PARSERS
from ..manifest.tables import Cells
from .folder import DatasetFolder, stem, verdicts

logger = logging.getLogger(__name__)

PROJECTIONS = "indiana_projections.csv"
Sections = Literal["findings", "impression", "both"]


def chosen(sections: Sections, findings: str, impression: str) -> str | None:
    parts = {"findings": [findings], "impression": [impression], "both": [findings, impression]}[sections]
    return " ".join(" ".join(parts).split()) or None


def _r2gen(source: DatasetFolder, path: Path) -> Iterator[tuple[str, Cells]]:
    """Split and entry, from JSON in R2Gen's form: a list of entries under each split's name."""
    parts = source.json(path)
    if not isinstance(parts, dict) or not parts.keys() <= {"train", "val", "test"}:
        raise ValueError(f"{path}: expected lists under 'train', 'val' and 'test'")
    return ((split, entry) for split, entries in parts.items() for entry in entries)


def cov_ctr(source: DatasetFolder) -> Iterator[Cells]:
    records: dict[str, Cells] = {}
    for split, entry in _r2gen(source, source.need("annotation.json")):
        name = entry["image_path"]
        record = records.setdefault(name, {"images": source.images(name), "modality": "ct"})
        record["report_en" if entry["label2"] == 1 else "report_zh"] = entry["report"].strip() or None
        record.update(verdicts(covid_19=entry["COVID"] == 1), published_split=split)
        # No patient ids are published. A name holds the source paper, then the page and the figure's panel.
        record["patient"] = re.sub(r"(-p\d+-|%).*", "", stem(name))
    yield from records.values()


def covid_19_ct(source: DatasetFolder) -> Iterator[Cells]:
    """The set's own layout is not documented. This reads it from JSON in R2Gen's form, with one entry a patient."""
    path = source.need("annotation.json")
    for split, entry in _r2gen(source, path):
        yield {**_entry(path, entry, "report_zh"), "modality": "ct", "patient": str(entry["id"]), "split": split}


def _entry(annotation: Path, entry: Cells, column: str) -> Cells:
    names = [entry["image_path"]] if isinstance(entry["image_path"], str) else entry["image_path"]
    paths = (annotation.parent / "images" / name for name in names)
    return {"images": [str(path) for path in paths if path.is_file()], column: entry["report"].strip() or None}


def open_i(
    source: DatasetFolder, sections: Sections = "findings", form: Literal["any", "xml", "csv", "r2gen"] = "any"
) -> Iterator[Cells]:
    files = {
        "xml": ("ecgen-radiology", "NLMCXR_reports.tgz"),
        "csv": ("indiana_reports.csv",),
        "r2gen": ("annotation.json",),
    }
    found = next((name for name in files if source.find(*files[name])), None) if form == "any" else form
    path = source.need(*(files[found] if found else sum(files.values(), ())))
    annotation = source.find("annotation.json")
    entries = list(_r2gen(source, annotation)) if annotation else []
    splits = {_study_number(entry["id"]): split for split, entry in entries}
    studies: Iterator[Cells]
    if found == "r2gen":
        if sections != "findings":
            raise ValueError(f"{path} holds the findings only; other sections need Open-i's XML or CSV")
        studies = (_entry(path, entry, "report_en") | {"patient": _study_number(entry["id"])} for _, entry in entries)
    else:
        studies = _open_i_xml(source, path, sections) if found == "xml" else _open_i_csv(source, path, sections)
    for study in sorted(studies, key=lambda study: int(study["patient"])):
        yield study | {"modality": "cxr", "split": splits.get(study["patient"], "train") if splits else None}


def _study_number(name: str) -> str:
    """Open-i has one study a patient, so this number serves as the patient too."""
    return name.removeprefix("CXR").partition("_")[0]


def _xml_files(path: Path) -> Iterator[tuple[str, bytes]]:
    if path.is_dir():
        yield from ((file.name, file.read_bytes()) for file in path.glob("[!.]*.xml"))
        return
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile() and member.name.endswith(".xml") and (file := archive.extractfile(member)):
                yield member.name, file.read()


def _image_key(name: str) -> str:
    """The XML's `CXR2_IM-0652-1001` is the table's `2_IM-0652-1001.dcm.png`. Study 1's ids repeat its number."""
    study, _, rest = stem(name).removeprefix("CXR").partition("_")
    return f"{study}_{rest.removeprefix(f'{study}_')}"


def _open_i_projections(source: DatasetFolder) -> dict[str, str | None]:
    """Each image's view. The reports do not tell it, and one study in seven lists its lateral first."""
    table = source.find(PROJECTIONS)
    rows = source.rows(table, "filename", "projection") if table else ()
    return {_image_key(row["filename"]): PARSERS["view"](row["projection"]) for row in rows}


def _open_i_xml(source: DatasetFolder, path: Path, sections: Sections) -> Iterator[Cells]:
    projections, stems = _open_i_projections(source), {_image_key(name): name for name in source.images_by_stem}
    if stems and not projections:
        logger.warning("%s has no %s, so a study's first image may be a lateral view", source.folder, PROJECTIONS)
    for name, content in _xml_files(path):
        try:
            root = ElementTree.fromstring(content)
        except ElementTree.ParseError as error:
            raise ValueError(f"{path}: {name}: {error}") from None
        parts = {part.get("Label"): part.text or "" for part in root.iter("AbstractText")}
        keys = [_image_key(image.attrib["id"]) for image in root.iter("parentImage")]
        images = source.images(*(stems[key] for key in keys if key in stems))
        yield {
            "patient": _study_number(root.findall("uId")[0].attrib["id"]),
            **frontal_first([(projections.get(_image_key(image)), image) for image in images]),
            "report_en": chosen(sections, parts.get("FINDINGS", ""), parts.get("IMPRESSION", "")),
            "mesh": ";".join((term.text or "").strip() for term in root.findall("MeSH/major")) or None,
        }


def _open_i_csv(source: DatasetFolder, path: Path, sections: Sections) -> Iterator[Cells]:
    views: dict[str, list[Any]] = defaultdict(list)
    if projections := source.find(PROJECTIONS):
        for row in source.rows(projections, "uid", "filename", "projection"):
            views[row["uid"]] += [
                (PARSERS["view"](row["projection"]), image) for image in source.images(row["filename"])
            ]
    for row in source.rows(path, "uid", "findings", "impression"):
        yield {
            "patient": row["uid"],
            **frontal_first(views[row["uid"]]),
            "report_en": chosen(sections, row["findings"], row["impression"]),
            "mesh": row.get("mesh") or None,
        }


def frontal_first(views: list[tuple[str | None, str]]) -> Cells:
    """A study's `images` and `view`, which is that of its first image."""
    ordered = sorted(views, key=lambda pair: ("frontal", None, "lateral").index(pair[0]))
    return {"images": [image for _, image in ordered], "view": ordered[0][0] if ordered else None}
