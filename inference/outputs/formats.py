"""A study's record as text, a JSON line or a CSV row."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

NOTICE = "UNVERIFIED DRAFT, written by a model. Not for clinical use."
FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
LEADING_COLUMNS = ("input", "status", "modality")
TRAILING_COLUMNS = ("findings", "thresholds", "not_assessed", "key_slices", "files", "warnings", "model", "error")
EXCEL_CELL = 32_767

Record = dict[str, Any]


def printable(text: str) -> str:
    """Escape control characters and the bytes of a name that is not UTF-8, so that a name cannot pose as a line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def _scores(scores: dict[str, float]) -> list[str]:
    return [f"{name} {score:.2f}" for name, score in scores.items()]


def _as_text(record: Record) -> str:
    lines = [f"== {record['input']}"]
    if "error" in record:
        lines.append(f"Error: {record['error']}")
    else:
        ranked = dict(sorted(record["findings"].items(), key=lambda item: -item[1]))
        lists = {
            "Probabilities": _scores(ranked),
            "Not assessed": record["not_assessed"],
            "Key slices": record["key_slices"],
        }
        lines += [f"{NOTICE} Modality: {record['modality']}."]
        lines += [f"[{lang}] {report}" for lang, report in record["reports"].items()]
        lines += [f"{title}: {', '.join(items)}" for title, items in lists.items() if items]
        lines += [f"Warning: {warning}" for warning in record["warnings"]]
    return "\n".join(map(printable, lines)) + "\n\n"


def _cell(value: Any) -> str:
    items = _scores(value) if isinstance(value, dict) else value if isinstance(value, list) else [value]
    text = printable("; ".join(items))
    text = f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
    return text if len(text) <= EXCEL_CELL else text[: EXCEL_CELL - 1] + "…"


def _csv_row(cells: Iterable[Any]) -> str:
    row = io.StringIO()
    csv.writer(row, quoting=csv.QUOTE_ALL).writerow(map(_cell, cells))
    return row.getvalue()


def _columns(langs: Sequence[str]) -> list[str]:
    return [*LEADING_COLUMNS, *(f"report_{lang}" for lang in langs), *TRAILING_COLUMNS]


def preamble(kind: str, langs: Sequence[str]) -> str:
    """What comes before the first record. Excel needs the byte order mark to read Chinese."""
    return "\ufeff" + _csv_row(_columns(langs)) if kind == "csv" else ""


def render(record: Record, kind: str, langs: Sequence[str]) -> str:
    """One record in the format `text`, `json` or `csv`. The result is always valid Unicode."""
    if kind == "json":
        line = json.dumps(record, ensure_ascii=False)
        return re.sub(r"[\x85\u2028\u2029\ud800-\udfff]", lambda found: f"\\u{ord(found[0]):04x}", line) + "\n"
    if kind == "csv":
        reports = {f"report_{lang}": report for lang, report in record.get("reports", {}).items()}
        cells = {"status": "error", **record, **reports}
        return _csv_row(cells.get(column, "") for column in _columns(langs))
    return _as_text(record)
