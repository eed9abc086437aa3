"""Gather what one stage teaches a sentence decoder, language by language."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...generation.report_writer import grammar_of
from ...generation.statements import Statement
from ..context import StageContext
from ..sources import each, has
from ..text.translation import UNSPACED
from .check import greedy_phrases
from .constraint import Layout
from .examples import Example, Piece
from .site_wording import SiteReport, extended, site_examples
from .template import site_templates
from .translations import translated_examples, translated_headings
from .wording import CORPUS_LANGUAGES, corpus, wording

logger = logging.getLogger(__name__)

MOST_REPORTS = 20_000  # of one language


@dataclass
class Lessons:
    """`new` is what the decoder has to learn, and `kept` what it writes already and must not forget."""

    new: list[Example] = field(default_factory=list)
    kept: list[Example] = field(default_factory=list)
    layouts: dict[str, Layout] = field(default_factory=dict)
    clauses: int = 0  # of the rows' text, that are learnt from

    @property
    def examples(self) -> list[Example]:
        return [*self.new, *self.kept]

    def shares(self) -> np.ndarray:
        """Each example's share of the training. What is new gets half, however little it is."""
        halves = [_even_shares(own) for own in (self.new, self.kept) if own]
        return np.concatenate(halves) / len(halves)


def _even_shares(examples: Sequence[Example]) -> np.ndarray:
    """A denial has one statement and a nodule hundreds, so each kind counts by the square root of its size."""
    totals: dict[tuple[str, Statement], float] = defaultdict(float)
    for own in examples:
        totals[own.lang, own.statement] += own.weight
    sizes = Counter((lang, statement.topic, statement.certainty) for lang, statement in totals)
    shares = [
        weight / totals[lang, statement] / sizes[lang, statement.topic, statement.certainty] ** 0.5
        for statement, lang, _, weight in examples
    ]
    return np.array(shares) / sum(shares)


def gather_lessons(run: StageContext, statements: Sequence[Statement], read: Collection[str]) -> Lessons:
    """
    An untrained decoder learns the corpus. A trained one learns the wording of the rows' reports in the languages
    `read`. A language that the corpus lacks is learnt from the rows' translations.
    """
    config, lessons = run.model.config, Lessons()
    written = config.sentences.get("languages", {})
    for lang in dict.fromkeys([*written, *run.recipe.languages]):
        rows = _rows_with(run, lang) if lang in read else []
        own = _own_sentences(run, statements, lang) if lang in written else []
        layout = {key: written[lang][key] for key in ("templates", "separator")} if own else {}
        if lang in CORPUS_LANGUAGES and not own:
            new = corpus(statements, lang)
            layout = _layout(run, wording()[lang]["template"], wording()[lang]["separator"])
        elif lang in CORPUS_LANGUAGES:
            reports = [SiteReport(row["patient"], row["modality"], row[f"report_{lang}"]) for row in rows]
            known = {piece.text for example in own for piece in example.pieces}
            new = site_examples(reports, lang, set(statements), known, run.recipe.text.min_patients)
            lessons.clauses += round(sum(example.weight for example in new))
            new = extended(new, statements)
        elif rows or not own:
            pairs = [(row["modality"], row.get("report_en") or "", row[f"report_{lang}"]) for row in rows]
            new = translated_examples(pairs, lang, statements)
            lessons.clauses += len(new)
            template = "{}: {{findings}}\n{}: {{impression}}".format(*translated_headings(pairs))
            layout, own = _layout(run, template, "" if lang in UNSPACED else " "), []
        else:
            new = []
        replaced = {example.statement for example in new}
        lessons.new += new
        lessons.kept += [example for example in own if example.statement not in replaced]
        lessons.layouts[lang] = layout | {
            "templates": {**layout["templates"], **site_templates(run.recipe, lang, config)}
        }
    return lessons


def _layout(run: StageContext, template: str, separator: str) -> Layout:
    return {"templates": dict.fromkeys(run.model.config.modalities, template), "separator": separator}


def _rows_with(run: StageContext, lang: str) -> list[dict[str, Any]]:
    indices = np.flatnonzero(run.training & has(run.rows, f"report_{lang}"))
    indices = np.random.default_rng(run.recipe.seed).permutation(indices)[:MOST_REPORTS]
    return list(each(run.rows, np.sort(indices)))


def _own_sentences(run: StageContext, statements: Sequence[Statement], lang: str) -> list[Example]:
    """What the decoder writes now, so that an earlier site's wording or an added language is kept."""
    grammar = grammar_of(run.model.config, lang)
    sayable = [statement for statement in statements if grammar.start(statement)]
    return [
        Example(statement, lang, tuple(Piece(phrase.text, phrase.says) for phrase in phrases))
        for statement, phrases in zip(sayable, greedy_phrases(run.model.eval(), sayable, lang), strict=True)
    ]
