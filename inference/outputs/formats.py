"""A study's record as text, a JSON line or a CSV row."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ...processing.messages import Message, localised

NOTICE = Message(
    "UNVERIFIED DRAFT, written by a model. Not for clinical use.", "未经核实的草稿，由模型生成，不得用于临床。"
)
CHINESE = {
    "Error": "错误",
    "Modality": "检查类型",
    "Priority": "优先级",
    "Probabilities": "概率",
    "Similarities, which are not probabilities": "相似度（不是概率）",
    "Not assessed": "未评估",
    "Key slices": "关键层面",
    "Warning": "警告",
    "cxr": "胸部X线片",
    "ct": "胸部CT",
    "urgent": "紧急",
    "abnormal": "异常",
    "review": "待复核",
    "normal": "正常",
}
FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
LEADING_COLUMNS = ("input", "status", "modality")
TRAILING_COLUMNS = ("findings", "thresholds", "not_assessed", "key_slices", "files", "warnings", "model", "error")
DECISION_COLUMNS = ("priority", "priority_reason", "observations", "measurements")
EXCEL_CELL = 32_767

Record = dict[str, Any]


def printable(text: str) -> str:
    """Escape control characters and the bytes of a name that is not UTF-8, so that a name cannot pose as a line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def _scores(scores: dict[str, float]) -> list[str]:
    return [f"{name} {score:.2f}" for name, score in scores.items()]


def language_of(langs: Sequence[str]) -> str:
    """The language of all that is not a report: Chinese if no other is asked for."""
    return "zh" if list(langs) == ["zh"] else "en"


def in_language(message: str, langs: Sequence[str]) -> str:
    """Chinese if no other language is asked for. Otherwise a message keeps both, for whoever shows the record."""
    return localised(message, "zh") if language_of(langs) == "zh" else message


def _as_text(record: Record, lang: str) -> str:
    def word(english: str) -> str:
        return CHINESE[english] if lang == "zh" else english

    def line(title: str, *items: str) -> str:
        return f"{word(title)}：{'、'.join(items)}" if lang == "zh" else f"{title}: {', '.join(items)}"

    lines = [f"== {record['input']}"]
    if "error" in record:
        lines.append(line("Error", localised(record["error"], lang)))
    else:
        names = record.get("names", {}) if lang == "zh" else {}
        ranked = sorted(record["findings"].items(), key=lambda item: -item[1])
        lists = {
            "Probabilities": _scores({names.get(name, name): score for name, score in ranked}),
            "Similarities, which are not probabilities": [
                f"{label} {score:+.0f}" for label, score in record.get("similarities", {}).items()
            ],
            "Not assessed": [names.get(name, name) for name in record["not_assessed"]],
            "Key slices": record["key_slices"],
        }
        stop = "。" if lang == "zh" else ". "
        lines += [f"{localised(NOTICE, lang)} {line('Modality', word(record['modality']))}{stop}".strip()]
        if "priority" in record:
            lines += [line("Priority", f"{word(record['priority'])}{stop}{record['priority_reason']}")]
        lines += [f"[{own}] {part}" for own, report in record["reports"].items() for part in report.split("\n")]
        lines += [line(title, *items) for title, items in lists.items() if items]
        lines += [line("Warning", warning) for warning in record["warnings"]]
    return "\n".join(map(printable, lines)) + "\n\n"


def _observation(observation: dict[str, Any]) -> str:
    size = observation["size_mm"] and f"{observation['size_mm']} mm"
    return " ".join(filter(None, [*(observation[key] for key in ("certainty", "side", "zone", "finding")), size]))


def _cell(value: Any) -> str:
    items = _scores(value) if isinstance(value, dict) else value if isinstance(value, list) else [value]
    text = printable("; ".join(items))
    text = f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
    return text if len(text) <= EXCEL_CELL else text[: EXCEL_CELL - 1] + "…"


def csv_row(cells: Iterable[Any]) -> str:
    row = io.StringIO()
    csv.writer(row, quoting=csv.QUOTE_ALL).writerow(map(_cell, cells))
    return row.getvalue()


def _columns(langs: Sequence[str]) -> list[str]:
    return [*LEADING_COLUMNS, *(f"report_{lang}" for lang in langs), *TRAILING_COLUMNS, *DECISION_COLUMNS]


def preamble(kind: str, langs: Sequence[str]) -> str:
    """What comes before the first record. Excel needs the byte order mark to read Chinese."""
    return "\ufeff" + csv_row(_columns(langs)) if kind == "csv" else ""


def render(record: Record, kind: str, langs: Sequence[str]) -> str:
    """One record in the format `text`, `json` or `csv`. The result is always valid Unicode."""
    if kind == "json":
        line = json.dumps(record, ensure_ascii=False)
        return re.sub(r"[\x85\u2028\u2029\ud800-\udfff]", lambda found: f"\\u{ord(found[0]):04x}", line) + "\n"
    if kind == "csv":
        reports = {f"report_{lang}": " ".join(text.split("\n")) for lang, text in record.get("reports", {}).items()}
        observations = [_observation(observation) for observation in record.get("observations", ())]
        cells = {"status": "error", **record, **reports, "observations": observations}
        return csv_row(cells.get(column, "") for column in _columns(langs))
    return _as_text(record, language_of(langs))
