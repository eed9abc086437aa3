"""Write a manifest that can move with its images, and that a spreadsheet opens as text."""

import csv
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset

from ...inference.outputs.formats import EXCEL_CELL
from .cells import VERSION
from .columns import MASK_COLUMN, RESERVED, VERSION_COLUMN
from .reader import typed_labels
from .store import BATCH, TYPES
from .tables import ENCODING, FORMULA, Cells

EXCEL_ROWS = 1_048_576


def check_output(path: Path, overwrite: bool = False) -> None:
    if path.suffix.lower() not in WRITERS:
        raise ValueError(f"{path}: a manifest's name must end in one of {', '.join(WRITERS)}")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or pass --overwrite")


def write_manifest(dataset: Dataset, path: Path, overwrite: bool = False) -> None:
    """The suffix picks the format. The file appears whole or not at all, with paths relative to its folder."""
    check_output(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = [name for name in dataset.column_names if name not in RESERVED]
    header = [*("image" if name == "images" else name for name in columns), VERSION_COLUMN]
    folder = path.parent.resolve()
    masks, typed = list(filter(MASK_COLUMN.fullmatch, columns)), typed_labels(dataset)

    def relative(file: str) -> str:
        return os.path.relpath(file, folder).replace(os.sep, "/")

    def records() -> Iterator[Cells]:
        for record in dataset:
            record["images"] = list(map(relative, record["images"]))
            record |= {name: relative(record[name]) for name in masks if record[name]}
            record |= {name: [typed.get(label, label) for label in record[name]] for name in ("labels", "absent")}
            yield dict(zip(header, [*(record[name] for name in columns), VERSION], strict=True))

    with tempfile.TemporaryDirectory(dir=folder, prefix=".m3fm-") as scratch:
        draft = Path(scratch, path.name)
        try:
            WRITERS[path.suffix.lower()](draft, header, records())
        except ValueError as error:
            raise ValueError(f"{path}: {error}; write .jsonl or .parquet instead") from None
        check_output(path, overwrite)
        draft.replace(path)


def _flat(record: Cells) -> list[str]:
    if any("|" in image for image in record["image"]):
        raise ValueError("an image's path holds '|', which separates images in a cell")
    record["boxes"] = json.dumps(record["boxes"]) if record["boxes"] else None
    return ["|".join(v) if isinstance(v, list) else "" if v is None else str(v) for v in record.values()]


def _write_text(path: Path, header: list[str], records: Iterator[Cells], separator: str) -> None:
    # Excel needs the byte-order mark to see UTF-8. Quotes keep a cell whole where it expects another separator.
    with path.open("w", encoding=ENCODING, newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL)
        writer.writerow(header)
        writer.writerows([f"'{cell}" if FORMULA.match(cell) else cell for cell in _flat(r)] for r in records)


def _write_json(path: Path, header: list[str], records: Iterator[Cells]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _write_parquet(path: Path, header: list[str], records: Iterator[Cells]) -> None:
    types = TYPES | {"image": TYPES["images"], VERSION_COLUMN: pa.int64()}
    schema = pa.schema((name, types.get(name, pa.string())) for name in header)
    with pq.ParquetWriter(path, schema) as writer:
        while batch := list(islice(records, BATCH)):
            writer.write_table(pa.Table.from_pylist(batch, schema))


def _write_excel(path: Path, header: list[str], records: Iterator[Cells]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("manifest")
    try:
        sheet.append(header)
        for number, values in enumerate(map(_flat, records), 2):
            if number > EXCEL_ROWS or any(len(v) > EXCEL_CELL or ILLEGAL_CHARACTERS_RE.search(v) for v in values):
                raise ValueError(f"row {number} is past Excel's limits, or holds a control character")
            row = [WriteOnlyCell(sheet, value) for value in values]
            for cell in row:
                cell.data_type = "s"  # never a formula
            sheet.append(row)
    finally:
        book.save(path)  # which also removes openpyxl's temporary copy of the rows


WRITERS: dict[str, Callable[[Path, list[str], Iterator[Cells]], None]] = {
    ".csv": partial(_write_text, separator=","),
    ".tsv": partial(_write_text, separator="\t"),
    ".xlsx": _write_excel,
    ".jsonl": _write_json,
    ".parquet": _write_parquet,
}
