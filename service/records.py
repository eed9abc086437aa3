"""A record as the store keeps it: with the sender's file names, and each message in both languages."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..inference.outputs.formats import Record, printable
from ..processing.messages import Message, localised

MESSAGES = ("error", "priority_reason")
TITLE_LENGTH = 200


def title_of(tags: Mapping[str, str], file_name: str) -> str:
    """What the worklist calls a study: its patient, date and accession number, or else its file."""
    name = tags.get("PatientName", "").replace("^", " ").replace("=", " ")
    date = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", tags.get("StudyDate", ""))
    parts = (
        " ".join(part.split()) for part in (name, tags.get("PatientID", ""), date, tags.get("AccessionNumber", ""))
    )
    return printable(" · ".join(dict.fromkeys(filter(None, parts))) or file_name)[:TITLE_LENGTH]


def without_folder(value: Any, folder: Path) -> Any:
    """`value`, with each path in it cut down to the name that its file came with."""
    if isinstance(value, Message):
        return Message(*(without_folder(localised(value, lang), folder) for lang in ("en", "zh")))
    if isinstance(value, str):
        return value.replace(f"{folder}{os.sep}", "").replace(str(folder), ".")
    if isinstance(value, dict):
        return {key: without_folder(item, folder) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_folder(item, folder) for item in value]
    return value


def assessed_only(record: Record) -> Record:
    """Older checkpoints also score findings that they list as not assessed."""
    if "error" in record:
        return record
    left_out = record["not_assessed"]
    scores = {key: {n: v for n, v in record[key].items() if n not in left_out} for key in ("findings", "thresholds")}
    return record | scores


def both_languages(text: str) -> dict[str, str]:
    return {lang: localised(text, lang) for lang in ("en", "zh")}


def _with_messages(record: Record, convert: Callable[[Any], Any]) -> Record:
    changed = {key: convert(record[key]) for key in MESSAGES if record.get(key)}
    return record | changed | ({"warnings": list(map(convert, record["warnings"]))} if "warnings" in record else {})


def to_stored(record: Record) -> Record:
    return _with_messages(record, both_languages)


def from_stored(record: Record, lang: str) -> Record:
    """As `m3fm report` gives it, with its messages in `lang`."""
    return _with_messages(record, lambda message: message[lang])
