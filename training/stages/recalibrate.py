"""The recalibrate stage: fit the probabilities and thresholds to a site's labelled studies. No weight is trained."""

from pathlib import Path

import numpy as np
import torch
from scipy.special import expit, logit

from ..calibration.held_out import HeldOut, held_out
from ..calibration.thresholds import FEWEST_FOR_A_LIMIT, patients_of, platt, score_that_keeps, validate
from ..collators import Collator
from ..context import StageContext
from ..recipe import Calibrate, ImageStage, Recalibrate
from .common import Figures

SAFE = Calibrate(stage="calibrate")  # a site may deny less than this allows, and never more
ROUNDING = 0.1  # logits: room under the weakest positive kept, whose score moves a little in bf16


def recalibrate(run: StageContext, stage: Recalibrate, folder: Path) -> Figures:
    """Findings that the site does not label, or labels too seldom, stay as they were. Returns before and after."""
    config, indices = run.model.config, np.flatnonzero(run.imaged)
    rows = Collator(run).rows(indices.tolist())
    batches = run.patches(run.image_bank(ImageStage(cached_views=0)), indices)
    scores = held_out(run, rows, torch.cat([run.finding_logits(*batch) for batch in batches]).double().numpy())
    figures: Figures = {}
    for kind in config.modalities:
        own = np.array([row["modality"] == kind for row in rows])
        for name in config.thresholds.get(kind, {}).keys() - config.qualifiers if own.any() else ():
            finding = scores.rows(own).finding([config.finding_names.index(name)])
            if change := _refit(run, kind, name, finding, stage.sensitivity):
                figures.setdefault(kind, {})[name] = change
        if kind in figures and "abnormal" in config.ruled_out_below.get(kind, {}):
            sick = np.array([bool(row["labels"]) for row in rows]) | (scores.labelled == 1).any(1)
            figures[kind]["abnormal"] = _clear_no_more(run, kind, scores.rows(own), sick[own], stage.sensitivity)
    if not figures:
        raise ValueError(
            f"no finding that the model states is labelled in {FEWEST_FOR_A_LIMIT} patients with it and "
            f"{FEWEST_FOR_A_LIMIT} without, and told apart in them. `m3fm train labels` teaches a new finding"
        )
    return figures


def _chances(run: StageContext, kind: str, name: str, logits: np.ndarray) -> np.ndarray:
    place = run.model.config.modalities.index(kind), run.model.config.finding_names.index(name)
    return expit(float(run.model.calibration_scale[place]) * logits + float(run.model.calibration_shift[place]))


def _operating_point(chances: np.ndarray, sick: np.ndarray, threshold: float) -> dict[str, float]:
    return {
        "threshold": threshold,
        "sensitivity": float(np.mean(chances[sick] >= threshold)),
        "specificity": float(np.mean(chances[~sick] < threshold)),
    }


def _refit(run: StageContext, kind: str, name: str, finding: HeldOut, sensitivity: float) -> Figures:
    model, config, sick = run.model, run.model.config, finding.targets == 1
    if min(patients_of(finding, sick), patients_of(finding, ~sick)) < FEWEST_FOR_A_LIMIT:
        return {}
    if not (validation := validate(finding)) or not validation[1]:
        return {}
    before = _operating_point(_chances(run, kind, name, finding.logits), sick, config.thresholds[kind][name])
    place = config.modalities.index(kind), config.finding_names.index(name)
    model.calibration_scale[place], model.calibration_shift[place] = platt(finding)
    chances = _chances(run, kind, name, finding.logits)
    with_room = expit(logit(chances) - ROUNDING)
    threshold = config.thresholds[kind][name] = score_that_keeps(sensitivity, with_room, finding) or 0.0
    config.hedged_below.get(kind, {}).pop(name, None)
    if name in config.denied.get(kind, ()):
        earned = score_that_keeps(max(sensitivity, SAFE.denial_sensitivity), with_room, finding) or 0.0
        config.ruled_out_below.setdefault(kind, {})[name] = min(earned, SAFE.max_denied)
    return validation[0] | {"before": before, "after": _operating_point(chances, sick, threshold)}


def _clear_no_more(run: StageContext, kind: str, scores: HeldOut, sick: np.ndarray, sensitivity: float) -> Figures:
    """
    Lower the score under which a study is normal, until enough of the site's sick are kept.

    It is never raised: the site's labels may cover a few diseases, and the limit must hold for all.
    """
    limits, logits = (
        run.model.config.ruled_out_below[kind],
        scores.logits[:, run.model.config.finding_names.index("abnormal")],
    )
    finding = HeldOut(logits, sick.astype(float), sick.astype(float), scores.patients, scores.sources)
    chances = _chances(run, kind, "abnormal", logits)
    before = _operating_point(chances, sick, limits["abnormal"])
    own = score_that_keeps(max(sensitivity, SAFE.normal_sensitivity), expit(logit(chances) - ROUNDING), finding)
    limits["abnormal"] = min(limits["abnormal"], own or 0.0)
    return {
        "positives": int(sick.sum()),
        "images": len(sick),
        "before": before,
        "after": _operating_point(chances, sick, limits["abnormal"]),
    }
