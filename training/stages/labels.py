"""
The labels stage: teach a trained model a few labels, and leave all else as it is.

Only each label's own output is fitted, so the gate, the other findings and the other modality keep the weights that
they were validated with, however few the images are.
"""

import logging
from dataclasses import replace
from pathlib import Path

import torch
from transformers import set_seed

from ...configuration_m3fm import M3FMConfig
from ...processing.lexicon import QUALIFIERS
from ..building import finding_settings, findings_of
from ..calibration.thresholds import FEWEST_PATIENTS
from ..collators import Collator
from ..context import StageContext
from ..growth import copy_scores, grow_findings
from ..recipe import Calibrate, Classifier, Labels
from ..sources import each, equals
from .calibrate import calibrate
from .classifier import classifier
from .common import Figures, labelled_rows

logger = logging.getLogger(__name__)

SPECIFICITY = 0.85  # at least, on `val`


def labels(run: StageContext, stage: Labels, folder: Path) -> Figures:
    """Returns, for each label that was taken up, its AUC on `val` and its threshold."""
    figures = {}
    for kind, names in findings_of(run.recipe, run.rows).items():
        if names := [name for name in names if name not in (*QUALIFIERS, "abnormal")]:  # they go with all findings
            figures[kind] = _teach(run, stage, kind, names, folder / kind)
    if not figures:
        raise ValueError("no training row has a label: fill the column 'labels', or train on a larger fraction")
    if not any(figures.values()):
        raise ValueError(
            "no label's AUC on 'val' is clearly above 0.5, so none was learnt. Give more images, or pass "
            "--stages.0.only_validated false for unvalidated scores"
        )
    return figures


def _teach(run: StageContext, stage: Labels, kind: str, names: list[str], folder: Path) -> Figures:
    """A label that the model had is recalibrated, and also refitted. The one that ranks `val` better is kept."""
    part = _part(run, kind, names)
    if stage.only_validated:
        _check_validation(part, kind)
    had = [name for name in names if name in run.model.config.findings[kind]]
    best: Figures = {}
    if had:
        _take_up(run, part, stage, had, best, refitted=False)
    settings = Classifier(stage="classifier", **stage.model_dump(exclude={"stage", "only_validated"}))
    classifier(part, settings, folder, only_outputs=True)
    _take_up(run, part, stage, names, best, refitted=True)
    for name in names:
        if name not in best:
            logger.warning(
                "%s %s is not validated, so it %s", kind, name, "is as it was" if name in had else "is left out"
            )
    _warn_of_refusals(run, part, settings)
    return best


def _part(run: StageContext, kind: str, names: list[str]) -> StageContext:
    """The run, for a model with these findings alone. It infers no finding from another."""
    set_seed(run.recipe.seed)
    model = grow_findings(run.model, {kind: names})
    model.config.implied_by = {}
    for parameter in model.joint_head.parameters():
        parameter.data.zero_()  # it corrected scores that now change
    part = replace(run, model=model, recipe=run.recipe.model_copy(update={"scores_only": []}))
    part.imaged &= equals(run.rows, "modality", kind)
    return part


def _check_validation(part: StageContext, kind: str) -> None:
    patients = {(name, ill): set[str]() for name in part.model.config.finding_names for ill in (False, True)}
    for row in each(part.rows, labelled_rows(part)[1]):
        for known in Collator(part).known(row).items():
            patients[known].add(row["patient"])
    most = max(min(len(patients[name, False]), len(patients[name, True])) for name, _ in patients)
    if most < FEWEST_PATIENTS:
        raise ValueError(
            f"to validate a {kind} label, 'val' needs {FEWEST_PATIENTS} patients with it and {FEWEST_PATIENTS} "
            f"without, and the smaller group has {most} at best. Put more rows in that split, or, if the manifest has "
            "no splits, raise --sources.0.val_share"
        )


def _take_up(
    run: StageContext, part: StageContext, stage: Labels, names: list[str], best: Figures, refitted: bool
) -> None:
    """Calibrate `part`, and give the run's model those of `names` that pass and beat `best`."""
    (kind,) = part.model.config.modalities
    logger.info("Validating the %s", "fitted labels" if refitted else "labels as they were")
    figures = calibrate(part, Calibrate(stage="calibrate", refuse=False, min_specificity=SPECIFICITY), part.work)[kind]
    validated, findings = part.model.config.thresholds[kind], run.model.config.findings
    names = [name for name in names if name in (validated if stage.only_validated else figures)]
    names = [name for name in names if name not in best or figures[name]["auc"] > best[name]["auc"]]
    if new := [name for name in names if name not in findings[kind]]:
        set_seed(run.recipe.seed)
        run.model = grow_findings(run.model, findings | {kind: findings[kind] + new})
        config = run.model.config
        config.update(finding_settings(run.recipe, config.findings, config.catalogue))
    copy_scores(part.model, run.model, names)
    for name in names:
        best[name] = figures[name] | {"threshold": validated.get(name), "refitted": refitted}
        _adopt_limits(run, part.model.config, kind, name)


def _adopt_limits(run: StageContext, fitted: M3FMConfig, kind: str, name: str) -> None:
    """A decoder that writes whole reports can state only what it was taught to, so there no label gains a threshold."""
    config, validated = run.model.config, name in fitted.thresholds[kind]
    can_state = config.writes_sentences or name in config.thresholds.get(kind, {})
    stated = validated and can_state and name not in run.recipe.scores_only
    for table in ("thresholds", "hedged_below", "ruled_out_below", "attributes"):
        own, new = getattr(config, table).setdefault(kind, {}), getattr(fitted, table).get(kind, {})
        own.pop(name, None)
        if stated and name in new:
            own[name] = new[name]
    assessed = stated or (validated and name in run.recipe.scores_only)
    config.not_assessed[kind] = [other for other in config.not_assessed.get(kind, []) if other != name]
    config.not_assessed[kind] += [] if assessed else [name]
    config.unvalidated[kind] = [other for other in config.unvalidated.get(kind, []) if other != name]


@torch.no_grad()
def _warn_of_refusals(run: StageContext, part: StageContext, settings: Classifier) -> None:
    val = labelled_rows(part)[1]
    batches = run.patches(part.image_bank(settings), val)
    if refused := sum(int((~run.model.read_patches(patches).readable).sum()) for _, patches in batches):
        logger.warning(
            "The gate refuses %d of the %d images in 'val'; the recipe 'classifier' fits a new one", refused, len(val)
        )
