"""Find reports that are empty, in the wrong language or too long, or that still identify someone."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

from datasets import Dataset

from ...processing.script import HAN
from ..manifest.reader import languages
from .faults import Fault, cells, fault

LETTER = re.compile(r"[^\W\d_]")
REDACTED = re.compile("X{3,}")
# A shorter report has too few letters to tell one Latin-script language from another.
ENOUGH_LETTERS = 30
LANGUAGE_ODDS = 20

NAME = r"(?!XX)[A-Z][A-Za-z'’-]+"
FULL_NAME = r"[A-Z][a-z'’-]+ (?:[A-Z]\.? )?[A-Z][a-z'’-]+"
IDENTIFIERS = {
    "a person's name": re.compile(
        rf"\b(?:(?:Dr|DR|Mr|Mrs|MRS|Ms|Prof)\.? |(?:Miss|Doctor|Herr|Frau|Mme) )(?:[A-Z]\.? )?{NAME}"
        rf"|\b(?i:name|patient|radiologist|physician|(?:signed|dictated|reported|read|reviewed) by) ?: ?{NAME},? {NAME}"
        rf"|\b(?i:name) ?: ?{NAME}"
        rf"|\b(?i:patient|(?:signed|dictated|reported|reviewed) by|discussed with|communicated to),? {FULL_NAME}"
        rf"|{NAME},? (?:MD|M\.D\.|RN)(?!\w)"
        r"|(?:姓名|医师|医生|审核者?|报告者)\s*[:：]\s*(?![某×])[\u4e00-\u9fff]{2}"
        r"|[\u4e00-\u9fff](?:先生|女士)"
        r"|(?:患者|姓名)(?![为系是某])[\u4e00-\u9fff]{2,3}[，, ]\s*[男女]"
    ),
    "an id number, phone number or e-mail address": re.compile(
        r"(?<![\d.])\d{6,}"
        r"|(?<!\d)\d{3}\)?[-. ]\d{2,4}[-.]\d{4}"
        r"|(?:\b(?i:mrn|accession|ssn|nhs|id)\b|(?:住院|门诊|病历|病案|检查|影像|身份证)号)"
        r"(?i: number| no\.?)?[ :：#-]*[A-Z-]*\d{3}"
        r"|\w@[\w-]+\.[a-z]{2}"
    ),
}
# Columns whose value in a row must not appear in that row's report.
PRIVATE_COLUMNS = ("patient", "name", "patient_name", "姓名", "mrn", "accession", "accession_number")


@cache
def _language_model() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@lru_cache(maxsize=4096)
def is_other_language(report: str, lang: str) -> bool:
    """By script for Chinese, and otherwise by langid's odds, for the languages that it knows."""
    letters, han = len(LETTER.findall(report)), len(HAN.findall(report))
    if lang == "zh" or (han and lang != "ja"):
        return (han >= 0.2 * letters) != (lang == "zh")
    if letters < ENOUGH_LETTERS:
        return False
    chances = dict(_language_model().rank(report))
    return max(chances.values()) > LANGUAGE_ODDS * chances.get(lang, 1)


def identifiers(report: str, private: Iterable[str | None] = ()) -> list[str]:
    """The kinds of identifier in a report. Short `private` values, such as patient 12, would match by chance."""
    found = [kind for kind, pattern in IDENTIFIERS.items() if pattern.search(report)]
    for value in filter(None, private):
        is_long = len(value) >= (2 if HAN.match(value) else 4)
        if is_long and value.lower() in report.lower():
            whole = re.search(rf"(?<![a-z\d]){re.escape(value.lower())}(?![a-z\d])", report.lower())
            found += ["its own row's name or id"] if whole else []
    return found


def report_faults(dataset: Dataset, length: Callable[[str], int], limit: int, unit: str) -> list[Fault]:
    private = [name for name in PRIVATE_COLUMNS if name in dataset.column_names]
    rows = defaultdict(list)
    for lang in languages(dataset):
        column = f"report_{lang}"
        for row, report, *values in cells(dataset, column, *private):
            if report is None:
                continue
            words = REDACTED.sub("", report)
            if not LETTER.search(words):
                rows["empty", f"{column} has no words"].append(row)
            elif is_other_language(words, lang):
                rows["language", f"{column} is in another language"].append(row)
            if length(report) > limit:
                rows["too_long", f"{column} is over {limit} {unit}"].append(row)
            for kind in identifiers(report, values):
                rows["identifier", f"{column} seems to hold {kind}"].append(row)
    return [*_unreported(dataset), *(Fault(kind, message, tuple(found)) for (kind, message), found in rows.items())]


def _unreported(dataset: Dataset) -> list[Fault]:
    """Images without a report. Labels excuse that, unless most of the images have reports."""
    columns = [f"report_{lang}" for lang in languages(dataset)]
    reported = 0
    labelled: list[int] = []
    bare: list[int] = []
    for row, images, labels, absent, *reports in cells(dataset, "images", "labels", "absent", *columns):
        if images and any(reports):
            reported += 1
        elif images and columns:
            (labelled if labels or absent else bare).append(row)
    return fault("empty", "the report is empty", bare + labelled if reported > len(labelled) else bare)
