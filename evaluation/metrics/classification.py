"""Figures for disease scores. Each modality is scored alone, and each label on the studies where it is known."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..matching import SystemOutput
from ..records import Case
from .bootstrap import Figures, Resampler, defined_mean, interval, ratio, under

BINS = 10
UNSPECIFIED = "unspecified"
MEANS = ("auc", "average_precision", "calibration_error")


@dataclass
class Column:
    """One label of one modality. A study that got no score has the worst one: 0 if it has the label, or else 1."""

    modality: str
    label: str
    rows: np.ndarray
    truth: np.ndarray
    scores: np.ndarray
    thresholds: np.ndarray  # NaN where there is none
    answered: np.ndarray


def auc_interval(
    truth: ArrayLike,
    scores: ArrayLike,
    patients: Sequence[Hashable | None] | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> tuple[float, float, float]:
    """The AUC and the ends of its 95% interval over patients. All are NaN if `truth` has one class."""
    truth, scores = np.asarray(truth), np.asarray(scores, dtype=float)
    patients = [None] * truth.size if patients is None else patients
    if not truth.shape == scores.shape == (len(patients),):
        raise ValueError(f"got {truth.shape} labels, {scores.shape} scores and {len(patients)} patients")
    if not np.isin(truth, (0, 1)).all() or np.isnan(scores).any():
        raise ValueError("labels must be 0 or 1, and no score may be NaN")
    draws = ranking(Resampler(patients, resamples, seed), np.arange(len(truth)), truth.astype(bool), scores)[0]
    low, high = interval(draws) or (np.nan, np.nan)
    return float(draws[0]), low, high


def ranking(resampler: Resampler, rows: np.ndarray, truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The AUC and the average precision in each draw, [2, draws], from one sort. Ties count as in scikit-learn."""
    if truth.all() or not truth.any():
        return np.full((2, len(resampler.counts)), np.nan)
    order = np.argsort(-scores)
    rank, truth = -scores[order], truth[order]
    before, through = (np.searchsorted(rank, rank[truth], side) for side in ("left", "right"))
    positives_before = np.concatenate([[0], truth.cumsum()])
    blocks = []
    for weights in resampler.weights(resampler.patient[rows[order]]):
        own = weights[:, truth]
        seen, hits = (np.pad(part.cumsum(axis=1), ((0, 0), (1, 0))) for part in (weights, own))
        hits_before, hits_through = hits[:, positives_before[before]], hits[:, positives_before[through]]
        negatives_above = (seen[:, before] - hits_before + seen[:, through] - hits_through) / 2
        positives, negatives = hits[:, -1], seen[:, -1] - hits[:, -1]
        auc = 1 - ratio((own * negatives_above).sum(axis=1), positives * negatives)
        precision = hits_through / np.maximum(seen[:, through], 1)
        blocks.append([auc, ratio((own * precision).sum(axis=1), positives)])
    return np.concatenate(blocks, axis=1)


def youden_threshold(truth: np.ndarray, scores: np.ndarray) -> float:
    """The score at which sensitivity plus specificity is highest; NaN if `truth` has one class."""
    if truth.all() or not truth.any():
        return np.nan
    levels = np.unique(scores)
    missed, cleared = (np.searchsorted(np.sort(part), levels) / len(part) for part in (scores[truth], scores[~truth]))
    return float(levels[np.argmax(cleared - missed)])


def known_labels(cases: Sequence[Case]) -> dict[tuple[str, str], dict[int, bool]]:
    """(modality, label) -> the places of the cases where it is known -> whether it is present."""
    known: dict[tuple[str, str], dict[int, bool]] = {}
    for place, case in enumerate(cases):
        for present, labels in ((False, case.absent), (True, case.labels)):
            for label in labels:
                known.setdefault((case.modality or UNSPECIFIED, label), {})[place] = present
    return dict(sorted(known.items()))


def label_columns(cases: Sequence[Case], run: SystemOutput) -> list[Column]:
    """The labels that the run scores on most of the studies that it answers."""
    validation = known_labels([case for case, _ in run.validation])
    columns = []
    for (modality, label), known in known_labels(cases).items():
        predictions = [run.predictions[place] for place in known]
        scores = np.array([p.findings.get(label, np.nan) if p.error is None else np.nan for p in predictions])
        truth, answered = np.array(list(known.values())), ~np.isnan(scores)
        if 2 * answered.sum() <= sum(p.error is None for p in predictions):
            continue
        held_out = [
            (present, run.validation[place][1].findings[label])
            for place, present in validation.get((modality, label), {}).items()
            if label in run.validation[place][1].findings
        ]
        chosen = youden_threshold(np.array([t for t, _ in held_out]), np.array([s for _, s in held_out]))
        thresholds = np.array([p.thresholds.get(label, chosen) for p in predictions])
        rows = np.array(list(known))
        columns.append(Column(modality, label, rows, truth, np.where(answered, scores, ~truth), thresholds, answered))
    return columns


def calibration_bins(scores: np.ndarray) -> np.ndarray:
    """[n, BINS]: which of ten equal bins each probability falls in."""
    return np.eye(BINS)[np.minimum((scores * BINS).astype(int), BINS - 1)]


def classification_figures(resampler: Resampler, columns: list[Column], within: np.ndarray | None = None) -> Figures:
    """Figures by label, and their means over each modality's labels that have both classes."""
    figures: Figures = {}
    for modality in dict.fromkeys(column.modality for column in columns):
        ranked = []
        for column in (c for c in columns if c.modality == modality):
            own = _label_figures(resampler, column, slice(None) if within is None else within[column.rows])
            figures |= under(("classification", modality, "labels", column.label), own)
            ranked += [] if np.isnan(own["auc",][0]) else [own]
        for name in MEANS:
            values = np.array([own[name,] for own in ranked]).reshape(len(ranked), len(resampler.counts))
            figures["classification", modality, f"mean_{name}"] = defined_mean(values.T)
    return figures


def _label_figures(resampler: Resampler, column: Column, keep: np.ndarray | slice) -> Figures:
    rows, truth, scores = column.rows[keep], column.truth[keep], column.scores[keep]
    right = ((scores >= column.thresholds[keep]) == truth) & column.answered[keep]
    stats = np.column_stack([truth, ~truth, right & truth, right & ~truth])
    totals = resampler.totals(rows, np.hstack([stats, calibration_bins(scores) * (scores - truth)[:, None]]))
    positives, negatives, caught, cleared = totals[:, :4].T
    if np.isnan(column.thresholds[column.answered]).any():
        caught = cleared = np.full(len(totals), np.nan)
    auc, average_precision = ranking(resampler, rows, truth, scores)
    return {
        ("positives",): positives[:1],
        ("negatives",): negatives[:1],
        ("auc",): auc,
        ("average_precision",): average_precision,
        ("calibration_error",): ratio(np.abs(totals[:, 4:]).sum(axis=1), positives + negatives),
        ("threshold",): defined_mean(column.thresholds[None, column.answered]),
        ("sensitivity",): ratio(caught, positives),
        ("specificity",): ratio(cleared, negatives),
    }
