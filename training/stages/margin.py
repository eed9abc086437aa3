"""
Margin alignment (Leonardi, Portinale and Santomauro, HC@AIxIA 2022).

The vision encoder learns to give the embedding of an image's report. The text encoder and the decoder stay frozen.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...heads import PatchHead
from ..collators import ReportCollator
from ..context import StageContext
from ..objectives import MarginObjective
from ..recipe import Margin
from ..text.texts import Writings
from ..trainer import fit, group
from .common import Figures, backbone_groups, plan_of, report_rows

MOST_REPORTS = 5_000  # for the mean and the spread


def margin(run: StageContext, stage: Margin, folder: Path) -> Figures:
    """It reads the reports in the recipe's first language."""
    languages, head = run.recipe.languages[:1], run.model.m3fm.vision_projection
    train, val = report_rows(run, languages, run.imaged[:, None], "an image with a report")
    text_of, bank = Writings(run, languages).of, run.image_bank(stage)
    mean, scale = _spread(ReportCollator(run, text_of, languages), train)
    for parameter in (*head.value_and_score.parameters(), *head.summary.parameters()):
        parameter.data.zero_()  # it starts at the mean report
    figures = fit(
        MarginObjective(run.model, bank.split, stage.margin, mean, scale),
        [group(head.summary if stage.head == "linear" else head), *backbone_groups(bank, stage)],
        ReportCollator(run, text_of, languages, bank),
        plan_of(run, stage, train),
        np.random.default_rng(run.recipe.seed).permutation(val),  # neighbouring rows are often of one patient
        stage,
        folder,
        run.recipe.seed,
    )
    unstandardise(head, mean, scale)
    return figures


@torch.no_grad()
def _spread(collate: ReportCollator, train: np.ndarray) -> tuple[Tensor, Tensor]:
    """The mean and the standard deviation of the training reports' embeddings."""
    encoder = collate.run.model.m3fm.eval()
    sample = torch.from_numpy(np.random.default_rng(collate.run.recipe.seed).permutation(train)[:MOST_REPORTS])
    batches = (collate([{"index": index} for index in chunk.tolist()]) for chunk in sample.split(64))
    embeds = torch.cat([encoder.get_text_features(batch["input_ids"]) for batch in batches])
    return embeds.mean(0), embeds.std(0, correction=0).clamp(min=1e-4)


@torch.no_grad()
def unstandardise(head: PatchHead, mean: Tensor, scale: Tensor) -> None:
    """Make `head` give `mean + scale * output`: a point that the decoder reads, with nothing more to store."""
    for layer in (head.value_and_score, head.summary):  # the values come before the scores
        layer.weight[: len(scale)] *= scale[:, None]
        layer.bias[: len(scale)] *= scale
    head.value_and_score.bias[: len(mean)] += mean
