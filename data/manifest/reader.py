"""Read a manifest: the one table from which every stage takes its images, reports and labels."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow.compute as pc
from datasets import Dataset

from ...processing.catalogue import Catalogue, label_key
from .cells import PARSERS
from .columns import REPORT_COLUMN, WANTED
from .hub import locate, split_tables
from .rows import RowReader
from .store import BATCH, to_dataset
from .tables import ENCODING, Cells, NoHeaderError, read_table


def read_manifest(
    path_or_hub_id: str | os.PathLike[str],
    *,
    encoding: str = ENCODING,
    columns: Mapping[str, str] | None = None,
    catalogue: Catalogue | None = None,
) -> Dataset:
    """Read a table, a folder in the Hub's layout or a Hub data set into a memory-mapped data set.

    Nothing is cached, so every call sees the file as it is now. `row` counts on through a data set's several tables.
    The columns are always `row`, `images` (absolute paths), `labels`, `absent`, `typed_labels`, `boxes`, `modality`,
    `view`, `patient`, `split`, `sex` and `age`, then `report_<lang>` for each language, and the table's others as text.

    Args:
        columns: Our name for each header that is not understood as it is, as in `{"Scan file": "image"}`.
        catalogue: The findings that labels name. Default: the built-in ones.
    """
    path = locate(os.fspath(path_or_hub_id))
    tables: list[tuple[Path, str | None]] = split_tables(path) if path.is_dir() else [(path, None)]
    try:
        return to_dataset(_records(tables, encoding, RowReader(columns or {}, catalogue)), catalogue)
    except NoHeaderError as error:
        raise ValueError(f"{error}. A manifest has {WANTED}") from None


def languages(dataset: Dataset) -> list[str]:
    """The languages that have a report column."""
    return [name.removeprefix("report_") for name in dataset.column_names if REPORT_COLUMN.fullmatch(name)]


def typed_labels(dataset: Dataset) -> dict[str, str]:
    """For each label that the catalogue lacks, how it was first typed: `{"rib_fracture": "Rib Fracture"}`."""
    typed: dict[str, str] = {}
    for batch in dataset.select_columns("typed_labels").with_format("arrow").iter(BATCH):
        for label in pc.unique(pc.list_flatten(batch["typed_labels"])).to_pylist():
            typed.setdefault(label_key(label), label)
    return typed


def _records(tables: list[tuple[Path, str | None]], encoding: str, rows: RowReader) -> Iterator[Cells]:
    above = 0
    for path, split in tables:
        folder, usable, number = path.parent.resolve(), False, 0
        for number, cells in read_table(path, rows.columns.knows, encoding):
            try:
                record = rows.read(cells, folder)
                record["split"] = record.get("split") or PARSERS["split"](split)
            except ValueError as error:
                raise ValueError(f"{path}: row {number}: {error}") from None
            usable = usable or any(name == "images" or REPORT_COLUMN.fullmatch(name) for name in record)
            yield record | {"row": above + number}
        if not usable:
            raise ValueError(f"{path}: there is no row of images or reports. A manifest has {WANTED}")
        above += number
