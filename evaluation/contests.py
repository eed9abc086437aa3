"""A system against its strongest control, and against chance on each finding."""

from collections.abc import Sequence
from typing import NamedTuple

from .metrics.classification import UNSPECIFIED
from .records import Case, Prediction
from .summary import Result

CHANCE = 0.5  # the balanced accuracy of any report that ignores the image
TRUTHS = {"finding_accuracy": "findings", "label_accuracy": "labels"}  # each mean, and its table by finding


class Contest(NamedTuple):
    """One figure of the system and of a rival. `gap` is the 95% interval of their paired difference."""

    rival: str
    ours: float
    theirs: float
    gap: list[float] | None

    @property
    def is_won(self) -> bool | None:
        return None if self.gap is None else self.gap[0] > 0


class Standing(NamedTuple):
    """How well the reports state one finding. `outcome` is `fails`, `passes`, `untested` or `not_assessed`."""

    modality: str
    finding: str
    outcome: str
    figures: Result


def contest(result: Result, lang: str, key: str, rivals: dict[str, Result]) -> Contest | None:
    """Against whichever of `rivals` scores highest on the figure `key`; None if none has it."""
    scored = {name: rival for name, rival in rivals.items() if rival["difference"].get(lang, {}).get(key) is not None}
    if not scored:
        return None
    best = max(scored, key=lambda name: scored[name][lang][key])
    gap = scored[best]["difference"][lang].get("intervals", {}).get(key)
    return Contest(best, result[lang][key], scored[best][lang][key], gap)


def standings(result: Result, lang: str, key: str) -> list[Standing]:
    """The findings behind the mean `key`, worst first. One fails unless its 95% interval lies above chance."""
    found = []
    for modality, findings in result[lang].get(TRUTHS[key], {}).items():
        for finding, figures in findings.items():
            ends = figures.get("intervals", {}).get("balanced_accuracy")
            if finding in result["not_assessed"].get(modality, ()):
                outcome = "not_assessed"
            elif figures["balanced_accuracy"] is None or not ends:
                outcome = "untested"
            else:
                outcome = "passes" if ends[0] > CHANCE else "fails"
            found.append(Standing(modality, finding, outcome, figures))
    return sorted(found, key=lambda one: (one.figures["balanced_accuracy"] or 0, -one.figures["positives"]))


def not_assessed(cases: Sequence[Case], predictions: Sequence[Prediction]) -> dict[str, list[str]]:
    """By modality, the findings that every prediction says it does not assess."""
    lists: dict[str, list[set[str]]] = {}
    for case, prediction in zip(cases, predictions, strict=True):
        if prediction.error is None and (case.modality is None or prediction.modality in (None, case.modality)):
            lists.setdefault(case.modality or UNSPECIFIED, []).append(set(prediction.not_assessed))
    return {modality: sorted(set.intersection(*names)) for modality, names in lists.items()}
