"""The MultiMedCLIP stage: align images and English reports in the shared space."""

from pathlib import Path

import numpy as np

from .. import objectives
from ..collators import AlignmentCollator
from ..context import StageContext
from ..growth import learn_vocabulary
from ..recipe import MultiMedCLIP
from ..sources import has
from ..trainer import fit, group
from .common import Figures, backbone_groups, plan_of, text_encoder_group


def _keep_few_images(run: StageContext, most: int) -> None:
    """Encoding the images is this stage's cost. So a sample of those without a report stands in for them all."""
    rng = np.random.default_rng(run.recipe.seed)
    for rows, count in ((run.training, most), (~run.training, most // 10)):
        unreported = rng.permutation(np.flatnonzero(rows & run.imaged & ~has(run.rows, "report_en")))
        run.imaged[unreported[count:]] = False
        run.repeats[unreported[:count]] *= max(len(unreported) / max(count, 1), 1)


def multimedclip(run: StageContext, stage: MultiMedCLIP, folder: Path) -> Figures:
    if stage.most_captioned:
        _keep_few_images(run, stage.most_captioned)
    labelled = run.imaged & (has(run.rows, "labels") | has(run.rows, "absent"))
    train, val = run.split(has(run.rows, "report_en") | labelled, "an English report, or an image with labels")
    learn_vocabulary(run)
    model, encoder = run.model, run.model.m3fm
    bank = run.image_bank(stage) if run.imaged[train].any() else None
    heads = group(encoder.vision_projection, encoder.text_projection, model.embedding_head)
    scale = {"params": [encoder.logit_scale], "weight_decay": 0.0}
    return fit(
        objectives.MultiMedCLIPObjective(
            model, bank.split if bank else None, stage, anchored=bank is None and bool(run.recipe.init)
        ),
        [heads, text_encoder_group(run, stage), scale, *backbone_groups(bank, stage)],
        AlignmentCollator(run, bank, stage.captions),
        plan_of(run, stage, train, range(len(run.rows), len(run.rows) + stage.composed)),
        val,
        stage,
        folder,
        run.recipe.seed,
    )
