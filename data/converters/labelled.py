"""Converters for the public sets that have labels and no reports. Each function yields a manifest's records."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from ...processing.catalogue import label_key, look_up, spellings
from ..manifest.cells import projection, typed_names
from ..manifest.tables import Cells
from .folder import TRAIN_OR_VAL, DatasetFolder, box, details, stem, verdicts

NIH_LABELS = (
    *("atelectasis", "cardiomegaly", "consolidation", "edema", "effusion", "emphysema", "fibrosis", "hernia"),
    *("infiltration", "mass", "nodule", "pleural_thickening", "pneumonia", "pneumothorax"),
)


def nih(source: DatasetFolder) -> Iterator[Cells]:
    boxes, findings = defaultdict(list), spellings()
    if path := source.find("BBox_List_2017.csv"):
        for row in source.rows(path, "image_index", "finding_label", "bbox_x", "y", "w", "h"):
            label = look_up(row["finding_label"], findings) or label_key(row["finding_label"])
            boxes[stem(row["image_index"])].append(box(label, (row["bbox_x"], row["y"], row["w"], row["h"])))
    test_list = source.find("test_list.txt")
    test = set(map(stem, test_list.read_text(source.encoding).split())) if test_list else set()
    table = source.need("Data_Entry_2017_v2020*.csv", "Data_Entry_2017*.csv", "sample_labels*.csv")
    for row in source.rows(table, "image_index", "finding_labels", "patient_id"):
        name = stem(row["image_index"])
        found = {look_up(label, findings) for label in typed_names(row["finding_labels"])}
        yield {
            "images": source.images(row["image_index"]),
            **verdicts(**{label: label in found if found else None for label in NIH_LABELS}),
            "boxes": boxes.get(name),
            "modality": "cxr",
            "view": "frontal",
            "projection": projection(row.get("view_position")),
            "patient": row["patient_id"],
            "split": ("test" if name in test else TRAIN_OR_VAL) if test else None,
            **details(sex=row.get("patient_gender", row.get("patient_sex")), age=row.get("patient_age")),
        }


def lung_sides(reading: str) -> dict[str, bool]:
    """The lungs that a Shenzhen reading calls diseased; nothing if it gives no side. The pleura's side is ignored."""
    sides: set[str] = set()
    for clause in re.split(r"[,;.\n]|\bwith\b", reading.lower()):
        if not re.search("pleur|pneumothorax|fluid|effusion|emphysema|copd|costophrenic", clause):
            sides.update(re.findall("left|right|bilateral|both", clause))
    if not sides:
        return {}
    return {"left_lung": sides != {"right"}, "right_lung": sides != {"left"}}


def shenzhen(source: DatasetFolder) -> Iterator[Cells]:
    rows = {}
    if table := source.find("shenzhen_metadata.csv"):
        rows = {stem(row["study_id"]): row for row in source.rows(table, "study_id", "findings")}
    else:
        for path in source.folder.rglob("ClinicalReadings/CHNCXR_*.txt"):
            person, _, reading = path.read_text(source.encoding).strip().partition("\n")
            sex, age = re.search("female|male", person.lower()), re.search(r"(\d+) *y", person.lower())
            rows[path.stem] = {"sex": sex[0] if sex else "", "age": age[1] if age else "", "findings": reading.strip()}
    for name in sorted(source.images_by_stem):
        if match := re.fullmatch(r"CHNCXR_(\d+)_([01])", name):
            row, ill = rows.get(name, {}), match[2] == "1"
            sides = lung_sides(row.get("findings", "")) if ill else {"left_lung": False, "right_lung": False}
            yield {
                "images": source.images(name),
                **verdicts(tuberculosis=ill, abnormal=ill, opacity=ill, **sides),
                "modality": "cxr",
                "view": "frontal",
                "patient": match[1],
                **details(sex=row.get("sex"), age=row.get("age")),
                "reading": row.get("findings") or None,
            }


def covid_cxr(source: DatasetFolder) -> Iterator[Cells]:
    for row in source.rows(source.need("metadata.csv"), "patientid", "finding", "view", "modality", "filename"):
        if row["modality"].lower() == "x-ray":
            diagnosis = row["finding"].lower()
            yield {
                "images": source.images(row["filename"]),
                **verdicts(covid_19=None if diagnosis in ("todo", "unknown", "") else "covid-19" in diagnosis),
                "modality": "cxr",
                "patient": row["patientid"],
                **details(view=row["view"], sex=row.get("sex"), age=row.get("age")),
                "projection": projection(row["view"]),
                "diagnosis": row["finding"] or None,
                **_masks(source, row["filename"], "lung", "heart"),
            }


def rsna(source: DatasetFolder) -> Iterator[Cells]:
    """The challenge's `patientId` names an image; it does not say which images are of one person."""
    boxes: dict[str, list[Cells]] = {}
    table = source.need("stage_2_train_labels*.csv", "stage_1_train_labels*.csv")
    for row in source.rows(table, "patientid", "x", "y", "width", "height", "target"):
        found = boxes.setdefault(row["patientid"], [])
        if float(row["target"]):
            found.append(box("pneumonia", (row["x"], row["y"], row["width"], row["height"])))
    return _challenge(source, "pneumonia", boxes)


def siim_acr(source: DatasetFolder) -> Iterator[Cells]:
    """Each mask becomes the box around it."""
    boxes: dict[str, list[Cells]] = {}
    for row in source.rows(source.need("train-rle*.csv", "stage_2_train.csv"), "imageid", "encodedpixels"):
        found = boxes.setdefault(row["imageid"], [])
        if row["encodedpixels"] != "-1":
            found.append(box("pneumothorax", mask_bounds(row["encodedpixels"])))
    return _challenge(source, "pneumothorax", boxes)


def mask_bounds(runs: str, size: int = 1024) -> tuple[int, int, int, int]:
    """x, y, width and height of a mask given as gaps and lengths in turn, running down each column."""
    if not re.fullmatch(r"\d+ \d+( \d+ \d+)*", runs):
        raise ValueError("'EncodedPixels' must be -1 or pairs of numbers")
    edges = list(accumulate(map(int, runs.split())))
    xs, ys = [], []
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        (first_x, first_y), (last_x, last_y) = divmod(start, size), divmod(stop - 1, size)
        xs += [first_x, last_x]
        ys += [first_y, last_y] if first_x == last_x else [0, size - 1]
    return min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1


def _challenge(source: DatasetFolder, label: str, boxes: dict[str, list[Cells]]) -> Iterator[Cells]:
    for name, found in boxes.items():
        yield {
            "images": source.images(name),
            **verdicts(**{label: bool(found)}),
            "boxes": found,
            "modality": "cxr",
            "view": "frontal",
            "patient": name,
        }


def _masks(source: DatasetFolder, image: str, *names: str) -> Cells:
    """Masks lie anywhere in the folder, and are named as in `IMAGE.lung.png`."""
    return {f"{name}_mask": next(iter(source.images(f"{stem(image)}.{name}.png")), None) for name in names}
