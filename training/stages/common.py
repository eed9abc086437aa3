"""What the stages that run on `Trainer` share: their rows, plans and parameter groups."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from ...configuration_m3fm import M3FMConfig
from ..context import StageContext
from ..images.image_bank import ImageBank
from ..recipe import ImageStage, MultiMedCLIP, MultiMedLM, TrainerStage
from ..sources import has
from ..trainer import group, make_plan

Figures = dict[str, Any]


def backbone_groups(bank: ImageBank | None, stage: ImageStage) -> list[dict[str, Any]]:
    return [group(*bank.split.tuned, lr=stage.backbone_learning_rate)] if bank and bank.split.tuned else []


def text_encoder_group(run: StageContext, stage: MultiMedCLIP | MultiMedLM) -> dict[str, Any]:
    return group(run.model.m3fm.text_model, lr=stage.text_encoder_learning_rate or stage.learning_rate)


def plan_of(
    run: StageContext, stage: TrainerStage, indices: np.ndarray, once: Iterable[int] = (), per_row: int = 1
) -> Any:
    """`indices` come `repeat` times an epoch; those in `once`, the composed reports, once in all."""
    extra = np.fromiter(once, np.int64)
    repeats = np.concatenate([run.repeats[indices // per_row] * stage.epochs, np.ones(len(extra))])
    return make_plan(np.concatenate([indices, extra]), repeats, run.recipe.seed)


def mean_auc(config: M3FMConfig, prediction: Any) -> dict[str, float]:
    """By modality, over the findings that validation has both with and without."""
    (logits, modality), targets = prediction.predictions, prediction.label_ids
    figures = {}
    for index, kind in enumerate(config.modalities):
        columns = zip(targets[modality == index].T, logits[modality == index].T, strict=True)
        known = [(truth[hard], scores[hard]) for truth, scores in columns if (hard := np.isin(truth, (0, 1))).any()]
        if aucs := [roc_auc_score(truth, scores) for truth, scores in known if len(set(truth)) == 2]:
            figures[f"{kind}_mean_auc"] = float(np.mean(aucs))
    return figures


def labelled_rows(run: StageContext, among: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
    told = [has(run.rows, name) for name in ("labels", "absent", "report_en", "report_zh")]
    return run.split(run.imaged & among & np.any(told, 0), "an image with labels or a report")


def report_rows(
    run: StageContext, languages: list[str], usable: np.ndarray, needs: str
) -> tuple[np.ndarray, np.ndarray]:
    """Training and validation indices, as `ReportCollator` counts them. `usable` masks rows or languages."""
    table = np.stack([has(run.rows, f"report_{lang}") for lang in languages], 1) & usable
    if needs:
        run.split(table.max(1), needs)
    return np.flatnonzero(table & run.training[:, None]), np.flatnonzero(table & ~run.training[:, None])
