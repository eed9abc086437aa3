"""Check a manifest before it is trained on."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from difflib import get_close_matches

import numpy as np
from datasets import Dataset

from ..manifest.reader import languages
from .faults import SPLITS, Fault, cells, fault


def cheap_faults(dataset: Dataset) -> list[Fault]:
    """Patients or files in two splits, missing files, empty rows and misspelt columns. No image is opened."""
    patients = ((row, split, key) for row, split, key in cells(dataset, "split", "patient") if key and split)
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
        *fault("leak", "the same patient is in two splits", _in_two_splits(patients)),
        *fault("leak", "the same image file is in two splits", files),
        *fault("missing", "an image file is missing (a relative path starts at the manifest's folder)", missing),
        *fault("empty", "there is neither an image nor a report", empty),
        *_misspelt_columns(dataset),
    ]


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
        others = [column for column in dataset.column_names if column != name]
        close = get_close_matches(name, others, 1, cutoff=0.8)
        if close and not any(value for _, value in cells(dataset, name)):
            faults.append(Fault("column", f"'{close[0]}' is not read; did you mean '{name}'?"))
    return faults


def all_faults(dataset: Dataset, length: Callable[[str], int], limit: int, unit: str) -> list[Fault]:
    """Every check. A report is too long if its `length`, counted in `unit`, is above `limit`."""
    from .images import image_faults
    from .reports import report_faults

    return [*cheap_faults(dataset), *report_faults(dataset, length, limit, unit), *image_faults(dataset)]
