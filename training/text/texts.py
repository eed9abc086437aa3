"""The text that a run learns from: real reports, cleaned if the recipe asks, and composed ones."""

import logging
import random
import re
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from ...configuration_m3fm import M3FMConfig
from ...processing.lexicon import (
    LANGUAGES,
    State,
    mentions_history,
    mentions_measurement,
    mentions_prior,
    read_findings,
)
from ..context import StageContext
from ..sources import Row, each, has
from ..targets import readable_report
from .cleaning import restrict, standardise
from .corpus import MENTIONABLE, WRITABLE, compose, mention, sample_states
from .vocabulary import clauses, common_words, is_common

logger = logging.getLogger(__name__)

MOST_ROWS_FOR_VOCABULARY = 20_000
MOST_EXAMPLES = 2_000
MENTION_SHARE = 0.3
COMPOSED_FOR_VOCABULARY = 3_000


def _sample(run: StageContext, most: int = MOST_ROWS_FOR_VOCABULARY) -> Iterator[Row]:
    """The training rows whose words are counted."""
    worded = np.any([has(run.rows, f"report_{lang}") for lang in run.recipe.languages], 0)
    indices = np.random.default_rng(run.recipe.seed).permutation(np.flatnonzero(run.training & worded))
    return each(run.rows, np.sort(indices[:most]))


def cut(text: str, lang: str, wanted: Callable[[str], bool]) -> str:
    """The wanted clauses, or none if the cut changes them: "no fracture, effusion" must not become "effusion"."""
    pieces = clauses(text)
    kept = [clause for clause in pieces if wanted(clause)]
    if len(kept) == len(pieces):
        return text
    rest = re.sub("[，；：]$", "。", re.sub("[,;:]$", ".", "".join(kept).strip()))
    rest = re.sub(r"(^|\. )([a-z])", lambda start: start[1] + start[2].upper(), rest)
    faithful = lang in LANGUAGES and read_findings(rest, lang).items() <= read_findings(text, lang).items()
    return rest if faithful else ""


def _supported(clause: str, lang: str, allowed: Collection[str]) -> bool:
    """Whether one image could support the clause, by the findings that the model has been shown to see."""
    unseen = mentions_prior(clause, lang) or mentions_measurement(clause, lang) or mentions_history(clause, lang)
    return not unseen and "XXXX" not in clause and all(name in allowed for name in read_findings(clause, lang))


def cleaned(run: StageContext, row: Row, lang: str) -> str:
    """
    The row's report, cut down as the recipe's `text.keep` says.

    The lexicon cannot cut another language, so such a report is kept whole if its English or Chinese needs no cut.
    """
    text, keep = row.get(f"report_{lang}") or "", run.recipe.text.keep
    if not text or keep in ("all", "verbatim"):
        return text
    allowed = run.model.config.thresholds.get(row["modality"], {})
    if lang not in LANGUAGES:
        original = readable_report(row)
        return text if original and all(_supported(c, original[1], allowed) for c in clauses(original[0])) else ""
    if keep == "standard":
        return restrict(standardise(text, lang), lang, allowed)
    return cut(text, lang, lambda clause: _supported(clause, lang, allowed))


class Writings:
    """What the decoder is taught to write. It could recite a rare word, such as a name, so its clause is left out."""

    def __init__(self, run: StageContext, languages: Sequence[str]) -> None:
        least = run.recipe.text.min_patients
        reports = ((row["patient"], cleaned(run, row, lang)) for row in _sample(run) for lang in languages)
        self.run, self.common = run, common_words(reports, least)
        self.examples: list[tuple[str, str, str]] = []  # modality, language and text
        for lang in languages:
            rows = [row for row in _sample(run, MOST_EXAMPLES) if row.get(f"report_{lang}")]
            texts = [self.of(row, lang) for row in rows]
            if not rows:
                continue
            if not any(texts):
                raise ValueError(
                    f"no {lang} report of {len({row['patient'] for row in rows})} patients is left to learn from: a "
                    f"clause must use words of at least {least} patients (--text.min_patients), and speak only of "
                    "findings that the model assesses (--text.keep)"
                )
            share = sum(map(len, texts)) / sum(len(row[f"report_{lang}"]) for row in rows)
            logger.info("%s reports: %.0f%% of the text is learnt from", lang, 100 * share)
            self.examples += [(row["modality"], lang, text) for row, text in zip(rows, texts, strict=True) if text]

    def of(self, row: Row, lang: str) -> str:
        """Empty if nothing is left."""
        if "composed" in row or self.run.recipe.text.keep == "verbatim":
            return row.get(f"report_{lang}") or ""
        return cut(cleaned(self.run, row, lang), lang, lambda clause: is_common(clause, self.common))


def composed_row(config: M3FMConfig, seed: int, number: int, only_assessed: bool) -> Row:
    """A parallel pair of model-written reports on random findings."""
    rng = random.Random(f"{seed}:{number}")
    findings = config.thresholds if only_assessed else config.findings
    modality = rng.choice([kind for kind in config.modalities if findings.get(kind)] or config.modalities)
    nameable = [name for name in findings.get(modality, ()) if name in MENTIONABLE]
    if nameable and not only_assessed and rng.random() < MENTION_SHARE:  # the text encoder must also read typed labels
        reports = mention(rng.choice(nameable), modality, rng)
    else:
        states = sample_states(findings.get(modality, ()), config.denied.get(modality, ()), rng)
        reports = compose(states, modality, rng)
    return {"composed": True, "modality": modality} | {f"report_{lang}": text for lang, text in reports.items()}


def caption(known: dict[str, bool], modality: str, config: M3FMConfig, rng: random.Random) -> str:
    """English text for an image that has labels and no report."""
    denied = {"opacity", *config.denied.get(modality, ())}
    states = {name: State.PRESENT if ill else State.ABSENT for name, ill in known.items() if ill or name in denied}
    states = {name: state for name, state in states.items() if name in WRITABLE}
    if any(states.get(name) == State.PRESENT for name in config.implied_by.get("opacity", ())):
        states["opacity"] = State.PRESENT
    return compose(states, modality, rng)["en"] if states else ""


def vocabulary_text(run: StageContext, languages: Sequence[str]) -> Iterator[tuple[str, str]]:
    """`(patient, report)` for the tokenizer, from training rows alone."""
    recipe = run.recipe
    for row in _sample(run):
        for lang in languages:
            yield row["patient"], row.get(f"report_{lang}") or ""
            if run.model.config.thresholds:  # before calibration, cleaning leaves no word on a finding
                yield row["patient"], cleaned(run, row, lang)
    if any(getattr(stage, "composed", 0) for stage in recipe.stages):
        for number in range(COMPOSED_FOR_VOCABULARY):
            row = composed_row(run.model.config, recipe.seed, number, only_assessed=bool(number % 4))
            yield from ((f"composed {number}", row[f"report_{lang}"]) for lang in LANGUAGES if lang in languages)
