"""Decide on held-out patients what the model may say, and from which probability."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit

from ...configuration_m3fm import SIDES
from ...evaluation.metrics.classification import auc_interval
from ..collators import Collator
from ..context import StageContext
from ..images.gate import fit_gate, set_refusal
from ..recipe import Calibrate, ImageStage
from ..sources import Row
from ..targets import OTHER_SIDE
from .classifier import cross_fitted

logger = logging.getLogger(__name__)

FEWEST_PATIENTS = 5  # with a finding, and without: with fewer, a bootstrap interval means nothing


class HeldOut(NamedTuple):
    """
    Arrays of (rows, findings), with NaN for unknown, and each row's patient.

    `targets` adds to `labelled` the diseases that a row's source predates. A disease that only one set labels would
    otherwise get that set's prevalence on every image, healthy ones too.
    """

    logits: np.ndarray
    labelled: np.ndarray
    targets: np.ndarray
    patients: np.ndarray


def platt(logits: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The scale and shift that calibrate `logits`. A weak prior keeps a handful of cases from making them extreme."""

    def loss(line: np.ndarray) -> float:
        fitted = line[0] * logits + line[1]
        return float(np.sum(np.logaddexp(0, fitted) - truth * fitted) + 2 * (line[0] - 1) ** 2 + 0.05 * line[1] ** 2)

    scale, shift = minimize(loss, [1.0, 0.0], bounds=[(0.05, None), (None, None)]).x
    return float(scale), float(shift)


def threshold(probabilities: np.ndarray, truth: np.ndarray, stage: Calibrate, ruled_out: bool = False) -> float:
    """
    For calibrated probabilities, the prevalence is the threshold of the best balanced accuracy, and it is far steadier
    than the best point of a small sample's ROC curve. It is raised if it would give too many false alarms.

    For a finding that reports rule out, only those false alarms may raise it above one half.
    """
    balanced = min(truth.mean(), 0.5) if ruled_out else truth.mean()
    specific = np.quantile(probabilities[~truth], stage.min_specificity)
    return round(float(max(balanced, specific, stage.min_probability)), 4)


def calibrate(run: StageContext, stage: Calibrate, folder: Path) -> dict[str, Any]:
    """Set the calibration, the thresholds, `not_assessed` and the input gate. Returns each finding's AUC."""
    model, config, collator = run.model, run.model.config, Collator(run)
    val = run.split(run.imaged, "an image")[1]
    batches = run.patches(run.image_bank(ImageStage(cached_views=0)), val)
    outputs = [(run.finding_logits(chunk, patches), model.gate.describe(patches)) for chunk, patches in batches]
    val_logits, described = (torch.cat(parts) for parts in zip(*outputs, strict=True))
    folded, folded_logits = cross_fitted(run)
    logits = torch.cat([val_logits, folded_logits]).double().numpy()
    rows: list[Row] = [row | {"split": "val"} for row in collator.rows([*val.tolist(), *folded.tolist()])]
    modality, patients = collator.modality(rows), np.array([row["patient"] for row in rows])
    labelled = collator.vectors([collator.known(row) for row in rows]).numpy()
    impossible = collator.vectors([dict.fromkeys(run.recipe.sources[row["source"]].predates, 0) for row in rows])
    held_out = HeldOut(logits, labelled, np.fmax(labelled, impossible.numpy()), patients)

    if stage.refuse or len(config.modalities) > 1:
        fit_gate(run, stage, folder)
    config.refusal_distances = {}
    if stage.refuse:
        set_refusal(model, described, modality[: len(val)])

    figures = {}
    for index, kind in enumerate(config.modalities):
        own = HeldOut(*(values[modality.numpy() == index] for values in held_out))
        figures[kind] = _calibrate_modality(run, stage, kind, own)
    return figures


def _validate(held_out: HeldOut, column: int) -> tuple[dict[str, Any], bool] | None:
    """A finding's AUC, and whether it beats chance. Unlabelled negatives may fail it, but never pass it."""
    logits, sick, patients = held_out.logits[:, column], held_out.targets[:, column] == 1, held_out.patients
    labelled, known = ~np.isnan(held_out.labelled[:, column]), ~np.isnan(held_out.targets[:, column])
    fewest = min(len(set(patients[labelled & side])) for side in (sick, ~sick))
    if not fewest:
        return None
    samples = [labelled, known] if (labelled != known).any() else [labelled]
    results = [(*auc_interval(sick[rows], logits[rows], patients[rows].tolist()), int(rows.sum())) for rows in samples]
    auc, low, high, size = min(results, key=lambda result: result[1])  # the weakest lower bound
    figures = {"auc": auc, "ci95": [low, high], "positives": int(sick.sum()), "images": size}
    return figures, low > 0.5 and fewest >= FEWEST_PATIENTS


def _calibrate_modality(run: StageContext, stage: Calibrate, kind: str, held_out: HeldOut) -> dict[str, Any]:
    model, config, recipe = run.model, run.model.config, run.recipe
    row, names = config.modalities.index(kind), config.finding_names
    thresholds, hedged_below, figures, accepted = {}, {}, {}, set()
    for name in config.findings[kind]:
        column = names.index(name)
        if not (validation := _validate(held_out, column)):
            continue
        figures[name], shown = validation
        auc, (low, high) = figures[name]["auc"], figures[name]["ci95"]
        logger.info("%s %s: AUC %.3f (%.3f to %.3f)%s", kind, name, auc, low, high, "" if shown else ", not shown")
        if shown or not stage.only_validated:
            accepted.add(name)

        # Mirrored training makes the two lungs one problem, so they share a calibration and a threshold.
        pooled = ~np.isnan(held_out.targets) & np.isin(names, [name, OTHER_SIDE.get(name, name)])
        scores, truth = held_out.logits[pooled], held_out.targets[pooled].astype(bool)
        scale, shift = platt(scores, truth)
        model.calibration_scale[row, column], model.calibration_shift[row, column] = scale, shift
        if name in accepted and name not in recipe.scores_only:
            ruled_out = name in config.denied.get(kind, ())
            thresholds[name] = threshold(expit(scale * scores + shift), truth, stage, ruled_out)
            if ruled_out and thresholds[name] > stage.max_denied:  # a report must not deny what is likelier than not
                hedged_below[name], thresholds[name] = thresholds[name], stage.max_denied

    # One side alone would mislead, and so would a lesion where lesions in general cannot be seen.
    unsupported = set() if set(SIDES) <= set(thresholds) else set(SIDES)
    for general, particulars in config.implied_by.items():
        if general in config.findings[kind] and general not in thresholds:
            unsupported.update(particulars)
    config.thresholds[kind] = {name: value for name, value in thresholds.items() if name not in unsupported}
    config.hedged_below[kind] = hedged_below
    assessed = config.thresholds[kind].keys() | accepted.intersection(recipe.scores_only)
    listed = [*config.findings[kind], *recipe.not_assessed.get(kind, config.not_assessed.get(kind, []))]
    config.not_assessed[kind] = [name for name in dict.fromkeys(listed) if name not in assessed]
    return figures
