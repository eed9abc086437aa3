"""Check a manifest before it is trained on."""

import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from difflib import get_close_matches

import numpy as np
from datasets import Dataset

from ...processing.catalogue import Catalogue, label_key
from ..manifest.columns import IGNORE, MASK_COLUMN, RESERVED
from ..manifest.reader import languages
from .faults import SPLITS, Fault, cells, fault
from .labels import misspelt_labels, narrower_labels
from .patients import dicom_patients

PATIENT_ID_HEADER = re.compile(
    r"(?:^|_)(?:(?:patient|pat|pt|subject|subj|person|participant|hospital|chart|nhs|medical_record|med_rec)"
    r"_?(?:u?id|identifier|no|nr|num|number|code|key)|mrn|empi|nhi|pid|uhid|subject)(?:_|$)"
    r"|(?:患者|病人|病患|病历|病案|住院|门诊|就诊|身份证|受试者|登记).{0,3}(?:id|号|编码|标识)"
)


def cheap_faults(dataset: Dataset, catalogue: Catalogue | None = None) -> list[Fault]:
    """Leaks, missing files, empty rows, unread columns and misspelt labels. No image is decoded."""
    missing = []

    def present_files() -> Iterator[tuple[int, str | None, Hashable]]:
        for row, split, paths in cells(dataset, "split", "images"):
            for path in paths:
                try:
                    status = os.stat(path)  # noqa: PTH116 - half of pathlib's time
                except (OSError, ValueError):
                    missing.append(row)
                    yield row, split, path
                else:  # a link, or another spelling of the path, is the same file
                    yield row, split, (status.st_dev, status.st_ino) if status.st_ino else path

    files = _in_two_splits(present_files())
    reports = [f"report_{lang}" for lang in languages(dataset)]
    empty = (row for row, *content in cells(dataset, "images", *reports) if not any(content))
    return [
        *_patient_leaks(dataset, files),
        *fault("leak", "the same image file is in two splits", files),
        *fault("missing", "an image file is missing (a relative path starts at the manifest's folder)", missing),
        *_missing_masks(dataset),
        *fault("empty", "there is neither an image nor a report", empty),
        *_misspelt_columns(dataset),
        *_unread_patient_ids(dataset),
        *misspelt_labels(dataset, catalogue),
    ]


def _patient_leaks(dataset: Dataset, explained: list[int]) -> list[Fault]:
    """By the manifest's ids, and then by those in DICOM files, which stand in where a row has none."""
    named = _in_two_splits((row, split, key) for row, split, key in cells(dataset, "split", "patient") if key and split)
    faults = fault("leak", "the same patient is in two splits", named)
    tagged = dicom_patients(dataset)
    if any(tagged):
        keys = [
            (row, split, key)
            for (row, split, patient), ids in zip(cells(dataset, "split", "patient"), tagged, strict=True)
            for key in ids or [patient]
            if key and split
        ]
        leaked = set(_in_two_splits(keys))
        if leaked - {*named, *explained}:
            faults += fault("leak", "DICOM files with the same Patient ID are in two splits", leaked)
    return faults


def _missing_masks(dataset: Dataset) -> list[Fault]:
    faults = []
    for column in filter(MASK_COLUMN.fullmatch, dataset.column_names):
        rows = (row for row, path in cells(dataset, column) if path and not os.path.isfile(path))  # noqa: PTH113
        faults += fault("missing", f"a file in '{column}' is missing", rows)
    return faults


def _unread_patient_ids(dataset: Dataset) -> list[Fault]:
    """Rows without a patient cannot be kept together, though the table knows who they are."""
    faults = []
    for column in dataset.column_names:
        if PATIENT_ID_HEADER.search(label_key(column)):
            rows = (row for row, patient, other in cells(dataset, "patient", column) if other and not patient)
            advice = f"pass --columns {column}=patient, or {column}={IGNORE}"
            faults += fault("column", f"'{column}' looks like a patient id, and is not read; {advice}", rows)
    return faults


def _in_two_splits(entries: Iterable[tuple[int, str | None, Hashable]]) -> list[int]:
    """The rows whose key occurs in several splits. Keys are kept as 64-bit hashes, to hold little memory."""
    table = np.fromiter(
        ((row, 1 << SPLITS.index(split or "train"), hash(str(key))) for row, split, key in entries),
        dtype=[("row", np.int64), ("split", np.uint8), ("key", np.int64)],
    )
    keys, places = np.unique(table["key"], return_inverse=True)
    splits = np.zeros(len(keys), np.uint8)
    np.bitwise_or.at(splits, places, table["split"])
    return table["row"][np.bitwise_count(splits[places]) > 1].tolist()


def _misspelt_columns(dataset: Dataset) -> list[Fault]:
    """A misspelt `patient` or `split` would hide a leak."""
    faults = []
    for name in ("images", "labels", "patient", "split"):
        others = [c for c in dataset.column_names if c not in (name, *RESERVED) and not PATIENT_ID_HEADER.search(c)]
        close = get_close_matches(name, others, 1, cutoff=0.8)
        if close and not any(value for _, value in cells(dataset, name)):
            faults.append(Fault("column", f"'{close[0]}' is not read; did you mean '{name}'?"))
    return faults


def all_faults(
    dataset: Dataset, length: Callable[[str], int], limit: int, unit: str, catalogue: Catalogue | None = None
) -> list[Fault]:
    """Every check. A report is too long if its `length`, counted in `unit`, is above `limit`."""
    from .images import image_faults
    from .reports import report_faults

    return [
        *cheap_faults(dataset, catalogue),
        *narrower_labels(dataset, catalogue),
        *report_faults(dataset, length, limit, unit),
        *image_faults(dataset),
    ]
