"""Every figure that compares one set of reports with the references."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from ..processing.catalogue import Catalogue
from ..processing.lexicon import LANGUAGES, lung_clauses
from .metrics.bootstrap import Figures, Resampler, Tally, under
from .metrics.clinical import finding_tallies, label_tallies
from .metrics.meteor import Pair, align, meteor_tally
from .metrics.overlap import overlap_tally
from .metrics.words import Words, words
from .model import Space
from .records import Case, Prediction


@lru_cache(maxsize=1 << 17)
def lung_words(text: str, lang: str) -> Words:
    return words(lung_clauses(text, lang), lang)


@dataclass
class Scorer:
    """Scores one language. Each prediction is in the place of its case."""

    cases: Sequence[Case]
    lang: str
    space: Space | None = None
    catalogue: Catalogue | None = None
    aligned: dict[Pair, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.rows = np.flatnonzero([bool(words(case.report(self.lang), self.lang)) for case in self.cases])

    def pairs(self, predictions: Sequence[Prediction]) -> dict[str, list[Pair]]:
        """The words of each prediction and its reference: whole, and under `lung_` without the stock clauses."""
        lang = self.lang
        texts = [(predictions[row].report(lang), self.cases[row].report(lang)) for row in self.rows.tolist()]
        cuts = {"": words, "lung_": lung_words} if lang in LANGUAGES else {"": words}
        return {part: [(cut(said, lang), cut(true, lang)) for said, true in texts] for part, cut in cuts.items()}

    def against_reports(self, predictions: Sequence[Prediction], meteor: bool = False) -> list[Tally]:
        if not len(self.rows):
            return []
        tallies = []
        for part, pairs in self.pairs(predictions).items():
            own = [overlap_tally(self.rows, [said for said, _ in pairs], [true for _, true in pairs])]
            own += [meteor_tally(self.rows, pairs, self.aligned)] if meteor and self.aligned else []
            tallies += [_prefixed(part, tally) for tally in own]
        cases, chosen = (
            [self.cases[row] for row in self.rows.tolist()],
            [predictions[row] for row in self.rows.tolist()],
        )
        if self.lang in LANGUAGES:
            tallies += finding_tallies(self.rows, cases, chosen, self.lang)
        if self.space and self.lang in self.space.model.languages:
            tallies.append(self.space.distance_tally(self.rows, cases, chosen, self.lang))
        return tallies

    def against_labels(self, predictions: Sequence[Prediction]) -> list[Tally]:
        return label_tallies(self.cases, predictions, self.lang, self.catalogue) if self.lang in LANGUAGES else []


def prepare_meteor(scorers: Sequence[Scorer], systems: Iterable[Sequence[Prediction]]) -> None:
    """Align all the pairs in one run of Java, which is slow to start."""
    aligned = align(pair for s in systems for scorer in scorers for pairs in scorer.pairs(s).values() for pair in pairs)
    for scorer in scorers:
        scorer.aligned = aligned


def figures_of(resampler: Resampler, lang: str, tallies: Iterable[Tally], within: np.ndarray | None = None) -> Figures:
    return {key: draws for tally in tallies for key, draws in under((lang,), resampler.figures(tally, within)).items()}


def score_reports(
    predictions: Sequence[str], references: Sequence[str], lang: str, meteor: bool = False
) -> dict[str, float]:
    """Overlap in percent, whole and for the lungs alone, and the accuracy of the findings. NaN where undefined."""
    if len(predictions) != len(references):
        raise ValueError(f"got {len(predictions)} predictions for {len(references)} references")
    scorer = Scorer([Case(input="", reports={lang: text}) for text in references], lang)
    if not len(scorer.rows):
        raise ValueError(f"no reference has a word of the language {lang!r}")
    drafts = [Prediction(input="", reports={lang: text}) for text in predictions]
    if meteor:
        prepare_meteor([scorer], [drafts])
    figures = figures_of(Resampler([None] * len(drafts), 0), lang, scorer.against_reports(drafts, meteor))
    return {key[1]: float(draws[0]) for key, draws in figures.items() if len(key) == 2}


def _prefixed(prefix: str, tally: Tally) -> Tally:
    return replace(tally, reduce=lambda totals: {(prefix + k[0],): v for k, v in tally.reduce(totals).items()})
