"""A blinded reader study: the sheets on which clinicians mark each report helpful or not."""

import random
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font
from openpyxl.worksheet.datavalidation import DataValidation
from pydantic import BaseModel

from ..images import pictures
from ..records import Case, ReportedStudy

KEY_FILE, READER_FOLDER = "key.json", "for_readers"
MAX_READERS = 100
QUESTION = "Open the image, then read the report. Would it help you to report this study? Answer yes or no."
COLUMNS = {"item": 14, "image": 24, "report": 100, "helpful": 10, "comment": 40}


class Item(BaseModel):
    """One text for one study. Systems that wrote the same text share an item, and so its marks."""

    study: int
    systems: list[str]
    codes: list[str]  # by reader; none if the text is empty, and so is not shown


class StudyKey(BaseModel):
    format_version: Literal[1]
    readers: int
    systems: list[str]
    inputs: list[str]
    patients: list[str | None]
    items: list[Item]


def export_study(
    cases: Sequence[Case],
    systems: Mapping[str, Sequence[ReportedStudy]],
    lang: str,
    output: Path,
    readers: int,
    studies: int,
    seed: int,
) -> StudyKey:
    """Write `key.json`, and beside it a folder to hand out, with a sheet for each reader and the images.

    `seed` picks the studies. The order of the rows and their codes are random, so that nobody can rebuild the key.
    """
    if not 1 <= readers <= MAX_READERS or studies < 1:
        raise ValueError(f"a reader study needs 1 to {MAX_READERS} readers, and at least one study")
    if output.exists():
        raise ValueError(f"{output} exists, and may hold the key to sheets that are out; choose a new folder")
    for name, records in systems.items():
        if not any(record.report(lang) for record in records):
            raise ValueError(f"{name} has no reports in {lang}")
    rows = random.Random(seed).sample(range(len(cases)), min(studies, len(cases)))
    items, texts = [], []
    for study, row in enumerate(rows):
        authors: dict[str, list[str]] = {}
        for name, records in systems.items():
            text = " ".join(ILLEGAL_CHARACTERS_RE.sub(" ", records[row].report(lang)).split())
            authors.setdefault(text, []).append(name)
        for text, names in authors.items():
            codes = [f"R{secrets.token_hex(6).upper()}" for _ in range(readers if text else 0)]
            items.append(Item(study=study, systems=names, codes=codes))
            texts.append(text)
    chosen = [cases[row] for row in rows]
    inputs, patients = [case.input for case in chosen], [case.patient for case in chosen]
    key = StudyKey(
        format_version=1, readers=readers, systems=list(systems), inputs=inputs, patients=patients, items=items
    )

    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        staged = Path(scratch, "study")
        (folder := staged / READER_FOLDER).mkdir(parents=True)
        links = [_save_images(case, folder, f"images/study_{study:04}") for study, case in enumerate(chosen, 1)]
        for reader in range(readers):
            lines = [(i.codes[reader], links[i.study], text) for i, text in zip(items, texts, strict=True) if text]
            random.SystemRandom().shuffle(lines)
            _write_sheet(folder / f"reader_{reader + 1}.xlsx", lines)
        (staged / KEY_FILE).write_text(key.model_dump_json(indent=1), encoding="utf-8")
        staged.rename(output)
    return key


def _save_images(case: Case, folder: Path, name: str) -> str:
    """Under names that give nothing away. Returns the link: to the image, or to the folder if there are several."""
    (folder / name).mkdir(parents=True)
    count = 0
    for count, picture in enumerate(pictures(case), 1):
        picture.save(folder / name / f"{count:03}.png")
    return f"{name}/001.png" if count == 1 else name


def _write_sheet(path: Path, lines: Sequence[tuple[str, str, str]]) -> None:
    book = Workbook()
    sheet = book.active
    sheet.append([QUESTION])
    sheet.append(list(COLUMNS))
    for heading, width in zip(sheet[2], COLUMNS.values(), strict=True):
        heading.font = Font(bold=True)
        sheet.column_dimensions[heading.column_letter].width = width
    for row, line in enumerate(lines, 3):
        for column, text in enumerate(line, 1):
            cell = sheet.cell(row, column, text)
            cell.data_type, cell.quotePrefix = "s", True  # a report that starts with = stays text, even if edited
            cell.alignment = Alignment(wrap_text=True, vertical="top")
        sheet.cell(row, 2).hyperlink = line[1]
    choice = DataValidation(type="list", formula1='"yes,no"', showErrorMessage=True)
    choice.add(f"D3:D{len(lines) + 3}")
    sheet.add_data_validation(choice)
    sheet.freeze_panes = "A3"
    book.save(path)
