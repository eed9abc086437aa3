"""Time an epoch of the default recipe's classifier beside a plain `Trainer` loop on the same model and files.

python benchmarks/epoch.py DATA [--rounds 3]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
from timing import DEVICE, Job, race, run_cases
from transformers import Trainer, TrainingArguments

from m3fm.losses import findings_loss
from m3fm.training.building import starting_model
from m3fm.training.collators import Collator
from m3fm.training.context import StageContext
from m3fm.training.images.vision import VisionSplit
from m3fm.training.recipe import Classifier, Recipe
from m3fm.training.sources import equals, load_sources
from m3fm.training.stages.classifier import classifier

IMAGES = 100
QUIET = {"save_strategy": "no", "logging_strategy": "no", "disable_tqdm": True}
RECIPE = {
    "model": {"backbone": "facebook/dinov2-small", "backbone_layers": 8},
    "sources": [{"path": "nih", "layout": "nih"}],
    "stages": [
        {"stage": "classifier", "batch_size": 32},
        {"stage": "classifier", "tuned_blocks": 2, "cached_views": 0, "batch_size": 10},
        {"stage": "calibrate"},
    ],
}


class Plain(torch.nn.Module):
    def __init__(self, run: StageContext) -> None:
        super().__init__()
        self.model = run.model

    def forward(self, pixel_values: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
        return {"loss": findings_loss(self.model.read_images(pixel_values).logits, labels)}


def plain(run: StageContext, stage: Classifier, tuned_blocks: Any) -> None:
    def collate(rows: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
        labels = Collator(run).vectors([Collator(run).known(row) for row in rows])
        return {**run.processor(images=[row["images"][0] for row in rows], return_tensors="pt"), "labels": labels}

    run.model.requires_grad_(False)
    for module in (run.model.image_head, *VisionSplit(run.model.m3fm, tuned_blocks).tuned):
        module.requires_grad_()
    options = QUIET | {"per_device_train_batch_size": stage.batch_size, "remove_unused_columns": False}
    Trainer(Plain(run), TrainingArguments(run.work, num_train_epochs=1, **options), collate, run.rows).train()


def epoch(args: argparse.Namespace) -> None:
    recipe = Recipe.model_validate(RECIPE)
    rows = load_sources(recipe, args.data)
    rows = rows.select(equals(rows, "split", "train").nonzero()[0][:IMAGES])
    rows = rows.flatten_indices()
    once = {"epochs": 1, "modalities": {}, "probe_epochs": 0, "cross_fit": None, "layout_views": 0, "trainer": QUIET}
    frozen, tuned = (stage.model_copy(update=once) for stage in recipe.stages[:2])
    with tempfile.TemporaryDirectory() as work:
        model, processor = starting_model(recipe, rows)
        run = StageContext(recipe, rows, model.to(DEVICE), processor, Path(work))
        run.image_bank(frozen)
        cached = StageContext(recipe, rows, starting_model(recipe, rows)[0].to(DEVICE), processor, Path(work))
        jobs: dict[str, Job] = {
            "M3FM, top blocks tuned": partial(classifier, run, tuned, Path(work)),
            "M3FM, on cached features": partial(classifier, cached, frozen, Path(work)),
            "plain, the whole encoder tuned": partial(plain, run, tuned, "all"),
            "plain, the same blocks tuned": partial(plain, run, tuned, tuned.tuned_blocks),
        }
        race(f"An epoch of {IMAGES} radiographs", jobs, args.rounds, warm=False)


if __name__ == "__main__":
    run_cases(__doc__, {"epoch": epoch})
