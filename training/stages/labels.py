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

from ...processing.lexicon import QUALIFIERS
from ..building import findings_of
from ..collators import Collator
from ..context import StageContext
from ..growth import copy_scores, grow_findings
from ..recipe import Calibrate, Classifier, Labels
from ..sources import each, equals
from .calibrate import FEWEST_PATIENTS, calibrate
from .classifier import classifier
from .common import Figures, labelled_rows

logger = logging.getLogger(__name__)


def labels(run: StageContext, stage: Labels, folder: Path) -> Figures:
    """Returns, for each label that was taken up, its AUC on `val` and its threshold."""
    figures = {}
    for kind, names in findings_of(run.recipe, run.rows).items():
        if names := [name for name in names if name not in QUALIFIERS]:  # they describe every lesion, not just these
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
    figures = calibrate(part, Calibrate(stage="calibrate", refuse=False), part.work)[kind]
    validated, findings = part.model.config.thresholds[kind], run.model.config.findings
    names = [name for name in names if name in (validated if stage.only_validated else figures)]
    names = [name for name in names if name not in best or figures[name]["auc"] > best[name]["auc"]]
    if new := [name for name in names if name not in findings[kind]]:
        set_seed(run.recipe.seed)
        run.model = grow_findings(run.model, findings | {kind: findings[kind] + new})
    copy_scores(part.model, run.model, names)

    # The decoder can state only what it was taught to, so no finding gains a threshold here.
    config = run.model.config
    thresholds, not_assessed = config.thresholds.setdefault(kind, {}), config.not_assessed.setdefault(kind, [])
    for name in names:
        best[name] = figures[name] | {"threshold": validated.get(name), "refitted": refitted}
        if name in thresholds and name in validated:
            thresholds[name] = validated[name]
        elif name in run.recipe.scores_only and name in validated:
            not_assessed[:] = [other for other in not_assessed if other != name]
        elif name not in not_assessed:
            thresholds.pop(name, None)
            not_assessed.append(name)


@torch.no_grad()
def _warn_of_refusals(run: StageContext, part: StageContext, settings: Classifier) -> None:
    val = labelled_rows(part)[1]
    batches = run.patches(part.image_bank(settings), val)
    if refused := sum(int((~run.model.read_patches(patches).readable).sum()) for _, patches in batches):
        logger.warning(
            "The gate refuses %d of the %d images in 'val'; the recipe 'classifier' fits a new one", refused, len(val)
        )
