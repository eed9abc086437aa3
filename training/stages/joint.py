"""The joint stage: the paper's classifier, on an image and the report that the model writes for it."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .. import objectives
from ..collators import Collator
from ..context import StageContext
from ..recipe import ImageStage, Joint
from ..trainer import Draws, fit, group
from .common import Figures, labelled_rows, mean_auc, plan_of


def joint(run: StageContext, stage: Joint, folder: Path) -> Figures:
    train, val = labelled_rows(run)
    model, bank, collator = run.model.eval(), run.image_bank(ImageStage()), Collator(run)
    # Their labelled rows would draw the correction back to the prevalence that calibration moved them from.
    left_alone = dict.fromkeys((name for source in run.recipe.sources for name in source.predates), np.nan)

    @torch.no_grad()
    def examples(indices: list[int]) -> list[dict[str, torch.Tensor]]:
        tokens = bank.fetch([(index, 0) for index in indices])[0].to(model.device)
        reading = model.read_patches(model.m3fm.patches(tokens))
        reading.refusal.zero_()  # the gate refuses a few real images, which still have labels
        batch = {key: reading[key] for key in ("embeds", "logits", "modality")}
        batch["reports"] = model.m3fm.get_text_features(model.generate(reading=reading))
        batch["targets"] = collator.vectors([collator.known(row) | left_alone for row in collator.rows(indices)])
        return [{key: rows[i].cpu() for key, rows in batch.items()} for i in range(len(indices))]

    kept: dict[int, dict[str, torch.Tensor]] = {}
    if bank.cache is not None:  # few enough to keep
        for chunk in torch.from_numpy(np.concatenate([train, val])).split(64):
            kept.update(zip(chunk.tolist(), examples(chunk.tolist()), strict=True))

    def collate(draws: Draws) -> dict[str, Any]:
        indices = [draw["index"] for draw in draws]
        return torch.utils.data.default_collate([kept[index] for index in indices] if kept else examples(indices))

    return fit(
        objectives.JointObjective(model),
        [group(model.joint_head)],
        collate,
        plan_of(run, stage, train),
        val,
        stage,
        folder,
        run.recipe.seed,
        partial(mean_auc, model.config),
    )
