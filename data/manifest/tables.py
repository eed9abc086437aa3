"""Read tables as people save them, one row at a time. Cells of text formats stay text, so ids keep their zeros."""

import csv
import gzip
import json
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.parquet as pq

from ...inference.outputs.formats import FORMULA_STARTS

Cells = dict[str, Any]
Rows = Iterator[tuple[int, Cells]]
IsColumn = Callable[[str], bool]

ENCODING = "utf-8-sig"
SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"
HEADER_WITHIN = 30
TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
JSON_SUFFIXES = (".jsonl", ".ndjson")
SUFFIXES = (*TEXT_SUFFIXES, *JSON_SUFFIXES, ".xlsx", ".parquet")
# What a spreadsheet would run as a formula. We write such a cell after an apostrophe, and take that off on reading.
FORMULA = re.compile(rf"'*[{re.escape(''.join(FORMULA_STARTS))}\t\r]")


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).lower()).strip("_")


def table_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


class NoHeaderError(ValueError):
    """No row near the top of a table has a name that the reader knows."""


def read_table(path: Path, is_column: IsColumn, encoding: str = ENCODING) -> Rows:
    """Yield each row's number, as an editor shows it, and its cells by column name in lower snake case.

    The header is the row with the most names that `is_column` accepts. Rows above it and empty rows are skipped.
    """
    suffix = table_suffix(path)
    if suffix in TEXT_SUFFIXES:
        rows = _text_rows(path, is_column, encoding)
    elif suffix in JSON_SUFFIXES:
        rows = _json_rows(path, encoding)
    elif suffix == ".xlsx":
        rows = _excel_rows(path, is_column)
    elif suffix == ".parquet":
        rows = _parquet_rows(path)
    else:
        raise ValueError(f"{path}: not a kind of table that is read; save it as one of {', '.join(SUFFIXES)}")
    try:
        yield from rows
    except UnicodeError:
        raise ValueError(
            f"{path}: the text is not {encoding.removesuffix('-sig')}. Save it as UTF-8, or set --encoding: "
            "gb18030 for GBK from Chinese Excel, cp1252 for Western Excel, utf-16 for Excel's 'Unicode Text'"
        ) from None
    except NoHeaderError as error:
        raise NoHeaderError(f"{path}: {error}") from None
    except (ValueError, LookupError, EOFError, SyntaxError, BadZipFile, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path}: {error}") from None


def _open_text(path: Path, encoding: str) -> IO[str]:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding, newline="")
    return path.open(encoding=encoding, newline="")


def _known(cells: Iterable[str], is_column: IsColumn) -> int:
    return sum(map(is_column, set(map(snake_case, cells))))


def _column_names(header: Iterable[str]) -> list[str]:
    names = [snake_case(cell) or f"column_{place}" for place, cell in enumerate(header, 1)]
    if len(set(names)) < len(names):
        raise ValueError(f"two columns are named '{max(names, key=names.count)}'; rename one")
    return names


def _below_header(grid: Iterator[tuple[int, Sequence[str]]], is_column: IsColumn, ragged: bool = False) -> Rows:
    filled = ((number, cells) for number, cells in grid if any(map(str.strip, cells)))
    top = list(islice(filled, HEADER_WITHIN))
    if not top:
        raise ValueError("the file is empty")
    # Among equals the fuller row wins, so that a title which happens to be a column's name does not.
    scores = [(_known(cells, is_column), sum(map(bool, cells))) for _, cells in top]
    start = scores.index(max(scores))
    if not scores[start][0]:
        raise NoHeaderError(f"none of the first {HEADER_WITHIN} rows is a header with the expected column names")
    header = top[start][1]
    names = _column_names(header)
    named = [(place, name) for place, name in enumerate(names) if header[place].strip()]
    for number, cells in chain(top[start + 1 :], filled):
        if not ragged and any(map(str.strip, cells[len(names) :])):
            raise ValueError(f"row {number} has more cells than the header; put text that holds a separator in quotes")
        if cells != header:
            yield number, {name: cells[place] if place < len(cells) else "" for place, name in named}


def _text_rows(path: Path, is_column: IsColumn, encoding: str) -> Rows:
    with _open_text(path, encoding) as file:
        top = list(islice(file, HEADER_WITHIN))
        separator = _separator(top, is_column)
        yield from _below_header(_split_lines(chain(top, file), separator), is_column)


def _separator(lines: list[str], is_column: IsColumn) -> str:
    """The separator that uncovers the most column names. A table of one column has none."""

    def score(separator: str) -> int:
        return max((_known(line.split(separator), is_column) for line in lines if separator in line), default=0)

    best = max(SEPARATORS, key=score)
    alone = any(_known([line], is_column) for line in lines)
    return best if score(best) > alone else NO_SEPARATOR


def _split_lines(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    number = 0
    try:
        for number, cells in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1):
            yield number, [cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell for cell in cells]
    except csv.Error as error:
        raise ValueError(f"row {number + 1}: {error}; look for a quote that is not closed or not doubled") from None


def _json_rows(path: Path, encoding: str) -> Rows:
    with _open_text(path, encoding) as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                cells = json.loads(line)
            except (json.JSONDecodeError, RecursionError):
                cells = None
            if not isinstance(cells, dict):
                raise ValueError(f"row {number} is not one whole JSON object")
            yield number, dict(zip(_column_names(cells), cells.values(), strict=True))


def _excel_rows(path: Path, is_column: IsColumn) -> Rows:
    """The rows of the one visible sheet that holds the table."""
    from openpyxl import load_workbook

    def grid(sheet: Any) -> Iterator[tuple[int, list[str]]]:
        sheet.reset_dimensions()  # some programs store a wrong size, which would cut the table short
        return enumerate(([_shown(cell) for cell in row] for row in sheet.iter_rows()), 1)

    with path.open("rb") as file:
        sheets = load_workbook(file, read_only=True, data_only=True).worksheets
        sheets = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        scores = [max((_known(row, is_column) for _, row in islice(grid(s), HEADER_WITHIN)), default=0) for s in sheets]
        tables = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
        if max(scores) and len(tables) > 1:
            raise ValueError(f"{len(tables)} sheets hold such a table; join them, or hide all but one")
        yield from _below_header(grid(tables[0]), is_column, ragged=True)


def _shown(cell: Any) -> str:
    """An Excel cell as its user sees it: 12 under the format 0000 is 0012."""
    if cell.value is None:
        return ""
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return str(cell.value).replace("_x000D_", "\r")


def _parquet_rows(path: Path) -> Rows:
    from datasets import Features

    with pq.ParquetFile(path) as file:
        names = _column_names(file.schema_arrow.names)
        features = list(Features.from_arrow_schema(file.schema_arrow).values())
        batches: Iterator[pa.RecordBatch] = file.iter_batches(batch_size=256)
        for number, cells in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
            yield number, dict(zip(names, map(_class_names, cells.values(), features), strict=True))


def _class_names(value: Any, feature: Any) -> Any:
    """Hugging Face data sets store classes as numbers, with -1 for unlabelled."""
    if value is not None and hasattr(feature, "int2str"):
        return feature.int2str(value) if value >= 0 else None
    if isinstance(value, list) and hasattr(feature, "feature"):
        is_classes = hasattr(feature.feature, "int2str")
        return ["no_finding"] if is_classes and not value else [_class_names(item, feature.feature) for item in value]
    return value
