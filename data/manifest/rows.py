"""Turn a table's row into a manifest's record: our column names, the catalogue's label names, and whole reports."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...processing.catalogue import Catalogue, label_key, look_up, spellings
from ...processing.script import script_language
from .cells import PARSERS, image_paths, mask_path, projection, text
from .columns import IGNORE, MASK_COLUMN, SECTIONS, VERSION_COLUMN, Columns
from .tables import Cells

HEADINGS = {"en": ("FINDINGS: ", "IMPRESSION: "), "zh": ("影像所见：", "诊断意见：")}
OWN_HEADING = re.compile(r"^(?:findings|impression|影像所[见見]|[诊診][断斷]意[见見])\s*[:：]\s*", re.IGNORECASE)


class RowReader:
    def __init__(self, columns: Mapping[str, str], catalogue: Catalogue | None) -> None:
        table = spellings(catalogue)
        self.columns = Columns(columns, table)
        self._finding = lru_cache(maxsize=4096)(lambda label: look_up(label, table))

    def read(self, cells: Cells, folder: Path) -> Cells:
        record: Cells = {}
        for (theirs, value), name in zip(cells.items(), self.columns.names(tuple(cells)), strict=True):
            if name is None:
                continue
            try:
                record[name] = _parse(name, value, folder)
            except ValueError as error:
                advice = f" (it is read as {name}; --columns {theirs}={IGNORE} leaves it out)"
                raise ValueError(f"'{theirs}' {error}{'' if name.startswith(theirs) else advice}") from None
            if name == "view" and (said := projection(value)):
                record.setdefault("projection", said)
        record.pop(VERSION_COLUMN, None)
        self._name_findings(record)
        _join_sections(record)
        return record

    def _name(self, label: str) -> str:
        return self._finding(label) or label_key(label)

    def _name_findings(self, record: Cells) -> None:
        record["typed_labels"] = [label for label in record.get("labels", ()) if not self._finding(label)]
        for column in {"labels", "absent"} & record.keys():
            record[column] = sorted(set(map(self._name, record[column])))
        for box in record.get("boxes", ()):
            box["label"] = self._name(box["label"])
        if both := set(record.get("labels", ())) & set(record.get("absent", ())):
            raise ValueError(f"'{min(both)}' is in both 'labels' and 'absent'")


def _parse(name: str, value: Any, folder: Path) -> Any:
    if name == "images":
        return image_paths(value, folder)
    return mask_path(value, folder) if MASK_COLUMN.fullmatch(name) else PARSERS.get(name, text)(value)


def _join_sections(record: Cells) -> None:
    """Findings and impression become one report. Unless the table has both languages', the text says which it is."""
    langs = [lang for lang, sections in SECTIONS.items() if not record.keys().isdisjoint(sections)]
    for header_lang in langs:
        sections = [OWN_HEADING.sub("", record.pop(name, None) or "") for name in SECTIONS[header_lang]]
        lang = script_language("".join(sections)) if len(langs) == 1 and any(sections) else header_lang
        lines = [heading + section for heading, section in zip(HEADINGS[lang], sections, strict=True) if section]
        if lines:
            record[f"report_{lang}"] = record.get(f"report_{lang}") or "\n".join(lines)
