"""Faults that need no reference to be seen."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from ...processing.catalogue import QUALIFIERS, implied
from ...processing.lexicon import (
    FINDINGS,
    LANGUAGES,
    measures_only,
    mentions_history,
    mentions_measurement,
    mentions_prior,
    sections,
)
from ..records import Prediction, ReportedStudy
from .bootstrap import Figures, Tally, share_tally
from .clinical import stated
from .words import words

THRICE = re.compile(r" ((?:\S+ ){1,20}?)\1\1")
SENTENCE_END = re.compile(r"\.(?!\d)|[。!?！？]")
CLOSED = re.compile(r"[.。!?！？][\"'”’)）\]\s]*$")
PUNCTUATED = re.compile(r"\.(?!\d)|[,;:，；：、。]")
DANGLING = re.compile(r"(\b(a|an|and|are|at|in|is|no|of|or|the|to|was|were|with)|[及和与或伴的见呈])$", re.IGNORECASE)


def loops(text: str, lang: str) -> bool:
    """A phrase three times running, or the same sentence of three words or more twice in one section."""
    return any(_repeats(section, lang) for section in sections(text))


def _repeats(text: str, lang: str) -> bool:
    sentences = [s for sentence in SENTENCE_END.split(text) if len(s := words(sentence, lang)) >= 3]
    return len(set(sentences)) < len(sentences) or bool(THRICE.search(f" {' '.join(words(text, lang))} "))


def cut_off(text: str, lang: str) -> bool:
    """No closing mark, though the report uses punctuation or ends on a word that needs another."""
    return not CLOSED.search(text) and bool(PUNCTUATED.search(text) or DANGLING.search(text))


def variety(records: Sequence[ReportedStudy], lang: str) -> Figures:
    """Among the reports written. These have no interval, as a resample repeats reports by construction."""
    counts = Counter(filter(None, (words(record.report(lang), lang) for record in records)))
    total = counts.total() or np.nan
    return {
        ("distinct",): np.array([len(counts) / total]),
        ("commonest",): np.array([max(counts.values(), default=0) / total]),
    }


def fault_tallies(records: Sequence[ReportedStudy], lang: str) -> list[Tally]:
    """The share of the reports written that have each fault."""
    checks: dict[str, Callable[[str, str], bool]] = {"loops": loops, "cut_off": cut_off}
    if lang in LANGUAGES:
        checks |= {"priors": mentions_prior, "measurements": mentions_measurement, "history": mentions_history}
    texts = [record.report(lang) for record in records]
    rows = np.flatnonzero([bool(text) for text in texts])
    tallies = []
    for name, check in checks.items():
        found = {text: check(text, lang) for text in set(texts)}
        faulty = [found[texts[row]] for row in rows]
        if name == "measurements":
            faulty = [
                said and not _was_measured(records[row], lang) for row, said in zip(rows.tolist(), faulty, strict=True)
            ]
        tallies.append(share_tally(name, rows, faulty))
    return tallies


def _was_measured(record: ReportedStudy, lang: str) -> bool:
    """Whether the report's numbers are the record's own, and so were not made up."""
    if not isinstance(record, Prediction):
        return False
    sizes = [seen.size_mm for seen in record.observations if seen.size_mm is not None]
    shares = [share for share in record.measurements.values() if share is not None]
    return measures_only(record.report(lang), sizes, shares)


def language_disagreement(records: Sequence[ReportedStudy]) -> Tally:
    """The share of the studies with both reports whose English and Chinese state different findings."""
    rows = np.flatnonzero([all(map(record.report, LANGUAGES)) for record in records])
    english, chinese = (stated([records[row] for row in rows.tolist()], lang) for lang in LANGUAGES)
    return share_tally("language_disagreement", rows, (english != chinese).any(axis=1))


def classifier_disagreement(predictions: Sequence[Prediction], lang: str) -> Tally:
    """The share of reports that state a finding scored below its threshold, or omit one scored at or above it.

    A report may also state what another of its findings implies, as a nodule implies an opacity. A record
    with observations has chosen one name for each shadow, so its report is held to those.
    """
    place = {name: i for i, name in enumerate(FINDINGS)}
    differs = {}
    for row, (prediction, said) in enumerate(zip(predictions, stated(predictions, lang), strict=True)):
        scores, thresholds = prediction.findings, prediction.thresholds
        if prediction.report(lang) and (names := thresholds.keys() & scores.keys() & place.keys()):
            high = {name for name in names if scores[name] >= thresholds[name]}
            if observed := {one.finding for one in prediction.observations} - {""}:
                high = (observed & names) | (high & set(QUALIFIERS))
            written = {name for name in names if said[place[name]]}
            differs[row] = not high <= written <= high.union(*map(implied, high))
    return share_tally("classifier_disagreement", np.array(list(differs), dtype=int), list(differs.values()))
