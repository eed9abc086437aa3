"""The classifier stage: the finding head, and with it the top of the vision encoder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from sklearn.model_selection import GroupKFold

from ..collators import ClassifierCollator
from ..context import StageContext
from ..images.image_bank import ImageBank
from ..images.ridge_head import fit_ridge_head
from ..objectives import ClassifierObjective
from ..recipe import Classifier
from ..sources import column, equals
from ..trainer import fit, make_plan, processes
from .common import Figures, backbone_groups, labelled_rows, mean_auc

CROSS_FITTED = "cross-fitted.safetensors"
PROBE = {"tuned_blocks": 0, "cached_views": 1, "batch_size": 24, "learning_rate": 1.5e-3, "patience": None}
DRAWS_A_FIT = 1000  # keeps apart the views that each fold sees


def classifier(run: StageContext, stage: Classifier, folder: Path, only_outputs: bool = False) -> Figures:
    """With `only_outputs`, the layers that findings share stay as they are."""
    shares = np.ones(len(run.rows))
    for kind, share in stage.modalities.items():
        shares[equals(run.rows, "modality", kind)] = share
    train, val = labelled_rows(run, shares > 0)
    bank = run.image_bank(stage)
    for parameter in run.model.image_head.layout.parameters():
        parameter.data.zero_()  # it was fitted to features that now change
    head = run.model.image_head.value_and_score if only_outputs else run.model.image_head
    local = [parameter for name, parameter in head.named_parameters() if not name.startswith("layout.")]
    phases = [(stage, bank, "")]
    if stage.probe_epochs:  # an untrained head's gradients would wreck the backbone's features
        probe = stage.model_copy(update=PROBE | {"epochs": stage.probe_epochs})
        phases.insert(0, (probe, run.image_bank(probe), "probe"))

    def train_on(rows: np.ndarray, val: np.ndarray, folder: Path, first_draw: int = 0) -> Figures:
        for settings, source, name in phases:
            patches = next(run.patches(source, rows[:1]))[1].grid.shape[1]
            figures = fit(
                ClassifierObjective(run.model, source.split, settings),
                [{"params": local}, *backbone_groups(source, settings)],
                ClassifierCollator(run, source, patches, twins=stage.mirror_weight > 0),
                make_plan(rows, (run.repeats * shares)[rows] * settings.epochs, run.recipe.seed, first_draw),
                val[:0] if name else val,
                settings,
                folder / name,
                run.recipe.seed,
                partial(mean_auc, run.model.config),
            )
        return figures

    figures = {}
    if stage.cross_fit:
        _cross_fit(run, stage, bank, folder, train, train_on)
    else:
        figures = train_on(train, val, folder)
    has_views = not stage.tuned_blocks and stage.cached_views >= stage.layout_views
    fit_ridge_head(run, train, stage.layout_views, bank if has_views else None)
    return figures


def _cross_fit(
    run: StageContext,
    stage: Classifier,
    bank: ImageBank,
    folder: Path,
    train: np.ndarray,
    train_on: Callable[..., Figures],
) -> None:
    """
    Train once for each fold of one modality's patients, without that fold, and average the weights.

    Each fold is scored by the weights that never saw it, which gives `calibrate` every training patient as a held-out
    one. A rare finding has too few cases in `val` alone.
    """
    own = train[equals(run.rows, "modality", str(stage.cross_fit))[train]]
    patients = column(run.rows, "patient").take(own).to_numpy()
    if len(set(patients)) < stage.folds:
        raise ValueError(f"cross_fit needs at least {stage.folds} training patients with labelled {stage.cross_fit}")
    start = {name: tensor.clone() for name, tensor in run.model.state_dict().items()}
    mean = {name: tensor.clone() for name, tensor in start.items()}
    folds = [own[held] for _, held in GroupKFold(stage.folds).split(own, groups=patients)]
    logits = []
    for number, held in enumerate(folds, 1):
        run.model.load_state_dict(start)
        train_on(np.setdiff1d(train, held), held[:0], folder / f"fold-{number}", number * DRAWS_A_FIT)
        logits += [run.finding_logits(*batch) for batch in run.patches(bank, held)]
        for name, tensor in run.model.state_dict().items():
            if tensor.is_floating_point():
                mean[name] += (tensor - start[name]) / stage.folds
    run.model.load_state_dict(mean)
    if processes().is_main_process:
        scored = {"rows": torch.from_numpy(np.concatenate(folds)), "logits": torch.cat(logits)}
        save_file(scored, run.work / CROSS_FITTED)


def cross_fitted(run: StageContext) -> tuple[np.ndarray, torch.Tensor]:
    """The training rows that were scored while held out, and their uncalibrated logits."""
    if not (run.work / CROSS_FITTED).exists():
        return np.arange(0), torch.zeros(0, len(run.model.config.finding_names))
    scored = load_file(run.work / CROSS_FITTED)
    return scored["rows"].numpy(), scored["logits"]
