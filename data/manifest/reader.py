"""Read a manifest: the one table from which every stage takes its images, reports and labels."""

import os
from collections.abc import Iterator
from pathlib import Path

from datasets import Dataset

from .cells import REPORT_COLUMN, is_column, parse_row
from .hub import locate, split_tables
from .store import to_dataset
from .tables import ENCODING, Cells, read_table


def read_manifest(path_or_hub_id: str | os.PathLike[str], *, encoding: str = ENCODING) -> Dataset:
    """Read a table, a folder in the Hub's layout or a Hub data set into a memory-mapped data set.

    Nothing is cached, so every call sees the file as it is now. `row` counts on through a data set's several tables.
    The columns are always `row`, `images` (absolute paths), `labels`, `absent`, `boxes`, `modality`, `view`,
    `patient`, `split`, `sex` and `age`, then `report_<lang>` for each language, and the table's others as text.
    """
    path = locate(os.fspath(path_or_hub_id))
    return to_dataset(_records(split_tables(path) if path.is_dir() else [(path, None)], encoding))


def languages(dataset: Dataset) -> list[str]:
    """The languages that have a report column."""
    return [name.removeprefix("report_") for name in dataset.column_names if REPORT_COLUMN.fullmatch(name)]


def _records(tables: list[tuple[Path, str | None]], encoding: str) -> Iterator[Cells]:
    above = 0
    for path, split in tables:
        folder, usable, number = path.parent.resolve(), False, 0
        for number, cells in read_table(path, is_column, encoding):
            try:
                record = parse_row(cells | {"split": cells.get("split") or split} if split else cells, folder)
            except ValueError as error:
                raise ValueError(f"{path}: row {number}: {error}") from None
            usable = usable or any(name == "images" or REPORT_COLUMN.fullmatch(name) for name in record)
            yield record | {"row": above + number}
        if not usable:
            raise ValueError(f"{path}: there is no row under a column named image or report_<lang>, such as report_en")
        above += number
