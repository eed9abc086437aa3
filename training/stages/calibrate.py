"""Decide on held-out patients what the model may say, and from which probability."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from ...configuration_m3fm import SIDES
from ..calibration.attributes import validate_attributes
from ..calibration.held_out import HeldOut, held_out
from ..calibration.thresholds import platt, prevalence, score_that_clears, score_that_keeps, validate
from ..collators import Collator
from ..context import StageContext
from ..images.gate import fit_gate, set_refusal, set_trait_limits
from ..recipe import Calibrate, ImageStage
from ..targets import OTHER_SIDE
from .classifier import cross_fitted

logger = logging.getLogger(__name__)

ATTRIBUTES = "attributes"  # their key among the stage's figures, beside the modalities


@torch.no_grad()
def _scored(run: StageContext, val: np.ndarray) -> tuple[torch.Tensor, ...]:
    """Each row's uncalibrated logits, the gate's description of it, and its traits if the model tells those."""
    model, outputs = run.model, []
    for chunk, patches in run.patches(run.image_bank(ImageStage(cached_views=0)), val):
        traits = [model.picture_head.turns_and_traits(patches)[1]] if model.config.locates_findings else []
        outputs.append((run.finding_logits(chunk, patches), model.gate.describe(patches), *traits))
    return tuple(torch.cat(parts) for parts in zip(*outputs, strict=True))


def calibrate(run: StageContext, stage: Calibrate, folder: Path) -> dict[str, Any]:
    """Set the calibration, the thresholds, what is reported, and the input gate. Returns each finding's AUC."""
    model, config, collator = run.model, run.model.config, Collator(run)
    val = run.split(run.imaged, "an image")[1]
    logits, described, *traits = _scored(run, val)
    folded, folded_logits = cross_fitted(run)
    rows = collator.rows([*val.tolist(), *folded.tolist()])
    modality, scores = collator.modality(rows), held_out(run, rows, torch.cat([logits, folded_logits]).double().numpy())

    if stage.refuse or len(config.modalities) > 1:
        fit_gate(run, stage, folder)
    if stage.series_penalty is not None:
        config.series_penalty = stage.series_penalty
    config.refusal_distances = {}
    if stage.refuse:
        set_refusal(model, described, modality[: len(val)])
    if stage.refuse and traits:
        set_trait_limits(config, traits[0][~np.isnan(scores.targets[: len(val)]).all(1)])  # which leaves out children

    figures: dict[str, Any] = {
        kind: _calibrate_modality(run, stage, kind, scores.rows(modality.numpy() == index))
        for index, kind in enumerate(config.modalities)
    }
    if config.locates_findings and (agreements := validate_attributes(run, val, stage.sizes)):
        figures[ATTRIBUTES] = agreements
    return figures


def _threshold(chances: np.ndarray, finding: HeldOut, stage: Calibrate, kind: str, denied: bool) -> float:
    """The prevalence, raised if it would give too many false alarms. Only those lift a denied finding's over half."""
    balanced = min(prevalence(finding), 0.5) if denied else prevalence(finding)
    specificity, least = (
        setting[kind] if isinstance(setting, dict) else setting
        for setting in (stage.min_specificity, stage.min_probability)
    )
    return round(max(balanced, score_that_clears(specificity, chances, finding), least), 4)


def _normal_limit(run: StageContext, stage: Calibrate, kind: str, scores: HeldOut) -> float | None:
    """The score of `abnormal` that keeps enough abnormal studies. One with a stated finding is kept anyway."""
    model, config, names = run.model, run.model.config, run.model.config.finding_names
    scale, shift = (
        line[config.modalities.index(kind)].cpu().numpy() for line in (model.calibration_scale, model.calibration_shift)
    )
    chances, column = expit(scale * scores.logits + shift), names.index("abnormal")
    for name in config.thresholds[kind].keys() - config.qualifiers:
        chances[chances[:, names.index(name)] >= config.thresholds[kind][name], column] = 1
    finding = scores._replace(logits=chances).finding([column])
    limit = score_that_keeps(stage.normal_sensitivity, finding.logits, finding)
    return limit and min(limit, stage.max_denied)


def _calibrate_modality(run: StageContext, stage: Calibrate, kind: str, scores: HeldOut) -> dict[str, Any]:
    model, config, recipe = run.model, run.model.config, run.recipe
    row, names = config.modalities.index(kind), config.finding_names
    thresholds, hedged_below, ruled_out_below, figures, accepted = {}, {}, {}, {}, set()
    for name in config.findings[kind]:
        column = names.index(name)
        if not (validation := validate(scores.finding([column]))):
            continue
        figures[name], shown = validation
        auc, (low, high) = figures[name]["auc"], figures[name]["ci95"]
        logger.info("%s %s: AUC %.3f (%.3f to %.3f)%s", kind, name, auc, low, high, "" if shown else ", not shown")
        if shown or not stage.only_validated:
            accepted.add(name)

        # Mirrored training makes the two lungs one problem, so they share a calibration and a threshold.
        finding = scores.finding(np.flatnonzero(np.isin(names, [name, OTHER_SIDE.get(name, name)])).tolist())
        scale, shift = platt(finding)
        model.calibration_scale[row, column], model.calibration_shift[row, column] = scale, shift
        chances = expit(scale * finding.logits + shift)
        if name not in accepted or name in recipe.scores_only:
            continue
        if name == "abnormal":  # it is never stated: it only clears a study
            continue
        denied = name in config.denied.get(kind, ())
        thresholds[name] = _threshold(chances, finding, stage, kind, denied)
        if denied and stage.denial_sensitivity:
            earned = score_that_keeps(stage.denial_sensitivity, chances, finding)
            ruled_out_below[name] = earned and min(earned, thresholds[name], stage.max_denied)
        elif denied:  # it is either stated or denied, and what is likelier than `max_denied` is hedged
            if thresholds[name] > stage.max_denied:
                hedged_below[name], thresholds[name] = thresholds[name], stage.max_denied
            ruled_out_below[name] = thresholds[name]

    # One side alone would mislead, and so would a lesion where lesions in general cannot be seen.
    unsupported = set() if set(SIDES) <= set(thresholds) else set(SIDES)
    for general, particulars in config.implied_by.items():
        if general in config.findings[kind] and general not in thresholds:
            unsupported.update(particulars)
    config.thresholds[kind] = {name: value for name, value in thresholds.items() if name not in unsupported}
    if "abnormal" in accepted:
        ruled_out_below["abnormal"] = _normal_limit(run, stage, kind, scores)
    config.hedged_below[kind] = hedged_below
    config.ruled_out_below[kind] = {name: v for name, v in ruled_out_below.items() if v and name not in unsupported}
    config.unvalidated[kind] = [name for name in config.findings[kind] if name not in accepted and stage.only_validated]
    assessed = config.thresholds[kind].keys() | accepted.intersection([*recipe.scores_only, "abnormal"])
    listed = [*config.findings[kind], *recipe.not_assessed.get(kind, config.not_assessed.get(kind, []))]
    config.not_assessed[kind] = [name for name in dict.fromkeys(listed) if name not in assessed]
    return figures
