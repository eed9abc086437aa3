"""From one finding's held-out scores: whether it beats chance, its calibration, and its thresholds."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import minimize

from ...evaluation.metrics.classification import auc_interval
from .held_out import HeldOut

FEWEST_PATIENTS = 5  # with a finding, and without: with fewer, a bootstrap interval means nothing
FEWEST_FOR_A_LIMIT = 10  # patients, for a share of them to set a threshold
GUESS = 0.35  # a soft target this near to a half is a guess, and calibrates nothing
MOST_WEIGHT = 300  # images: a larger set counts as if it had no more


def patients_of(finding: HeldOut, rows: np.ndarray) -> int:
    return len(set(finding.patients[rows]))


def validate(finding: HeldOut) -> tuple[dict[str, Any], bool] | None:
    """
    A finding's AUC, and whether it beats chance.

    A set that holds only the sick, or only the healthy, can be told by its look. So it is left out where the other
    sets have patients enough. Negatives that a set only predates may fail a finding, but never pass it.
    """
    sick, healthy = finding.labelled == 1, finding.labelled == 0
    mixed = np.isin(finding.sources, np.intersect1d(finding.sources[sick], finding.sources[healthy]))
    if min(patients_of(finding, sick & mixed), patients_of(finding, healthy & mixed)) >= FEWEST_PATIENTS:
        sick, healthy = sick & mixed, healthy & mixed
    if not (fewest := min(patients_of(finding, sick), patients_of(finding, healthy))):
        return None
    predated = np.isnan(finding.labelled) & (finding.targets == 0)
    samples = [sick | healthy, *[sick | healthy | predated] * int(predated.any())]
    results = [
        (*auc_interval(sick[rows], finding.logits[rows], finding.patients[rows].tolist()), int(rows.sum()))
        for rows in samples
    ]
    auc, low, high, size = min(results, key=lambda result: result[1])  # the weakest lower bound
    figures = {"auc": auc, "ci95": [low, high], "positives": int(sick.sum()), "images": size}
    return figures, low > 0.5 and fewest >= FEWEST_PATIENTS


def set_weights(finding: HeldOut) -> np.ndarray:
    return np.minimum(1, MOST_WEIGHT / np.bincount(finding.sources)[finding.sources])


def platt(finding: HeldOut) -> tuple[float, float]:
    """The scale and shift that calibrate the logits. A weak prior keeps a handful of cases from making them extreme."""
    weights = set_weights(finding) * (np.abs(finding.targets - 0.5) > GUESS)

    def loss(line: np.ndarray) -> float:
        fitted = line[0] * finding.logits + line[1]
        entropy = weights @ (np.logaddexp(0, fitted) - finding.targets * fitted)
        return float(entropy + 2 * (line[0] - 1) ** 2 + 0.05 * line[1] ** 2)

    scale, shift = minimize(loss, [1.0, 0.0], bounds=[(0.05, None), (None, None)]).x
    return float(scale), float(shift)


def _each_set(finding: HeldOut, rows: np.ndarray) -> Iterator[np.ndarray]:
    """`rows`, and then those of each set that has patients enough. A threshold must hold in every one."""
    yield rows
    for source in np.unique(finding.sources[rows]):
        if patients_of(finding, own := rows & (finding.sources == source)) >= FEWEST_FOR_A_LIMIT:
            yield own


def score_that_keeps(sensitivity: float, chances: np.ndarray, finding: HeldOut) -> float | None:
    """The highest probability that this share of the positives reaches. None if there are too few to tell."""
    sick = finding.labelled == 1
    if patients_of(finding, sick) < FEWEST_FOR_A_LIMIT:
        return None
    lowest = min(np.quantile(chances[rows], 1 - sensitivity, method="lower") for rows in _each_set(finding, sick))
    return math.floor(1e4 * lowest) / 1e4


def score_that_clears(specificity: float, chances: np.ndarray, finding: HeldOut) -> float:
    """The probability that this share of the negatives stays under."""
    healthy = finding.targets < 0.15
    return float(max(np.quantile(chances[rows], specificity) for rows in _each_set(finding, healthy)))


def prevalence(finding: HeldOut) -> float:
    """For calibrated scores, the threshold of the best balanced accuracy. It is far steadier than a small ROC curve."""
    return float(np.average(finding.targets, weights=set_weights(finding)))
