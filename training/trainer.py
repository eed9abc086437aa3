"""Run one objective on transformers' `Trainer`, so that a killed run resumes to the same weights."""

import math
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from datasets import Dataset
from torch import nn
from transformers import EarlyStoppingCallback, Trainer, TrainerCallback, TrainingArguments

from ..data.manifest.store import as_dataset, spill
from .recipe import TrainerStage

COMPLETE = "complete"
VALIDATIONS, SAVES = 4, 20
SECONDS_BETWEEN_SAVES = 30
PLAN_PART = 1 << 16

Draws = Sequence[dict[str, int]]


def processes() -> PartialState:
    """This process's place among those that `accelerate launch` or `torchrun` started."""
    return PartialState(cpu=not torch.cuda.is_available())


def make_plan(indices: np.ndarray, repeats: np.ndarray, seed: int, first_draw: int = 0) -> Dataset:
    """
    Every example of a stage, in order: a row's `index`, and `draw`, the number of its random variant.

    All that is random in a batch follows from these two, so neither a resume nor more processes change it.
    Sorting takes 20 bytes an example. The result is memory-mapped.
    """
    rng = np.random.default_rng(seed + first_draw)
    counts = (repeats + rng.random(len(indices))).astype(np.int32)
    draws = np.arange(counts.sum(), dtype=np.int32)
    draws -= np.repeat(np.cumsum(counts, dtype=np.int32) - counts, counts)
    progress = rng.random(len(draws))
    progress += draws
    progress /= np.repeat(counts, counts)
    parts = np.array_split(np.argsort(progress), len(draws) // PLAN_PART + 1)
    del progress
    draws += np.repeat(first_draw + rng.integers(2, size=len(indices)).astype(np.int32), counts)
    owners = np.repeat(indices.astype(np.int32), counts)
    return as_dataset(spill(pa.table({"index": owners[part], "draw": draws[part]}) for part in parts))


class _Safeguards(TrainerCallback):
    """Marks a checkpoint as whole once it is written, and only then deletes the one before."""

    def on_save(self, args: TrainingArguments, state: Any, control: Any, **kwargs: Any) -> None:
        processes().wait_for_everyone()
        if args.should_save:
            newest = Path(args.output_dir) / f"checkpoint-{state.global_step}"
            (newest / COMPLETE).touch()
            for older in set(newest.parent.glob("checkpoint-*")) - {newest}:
                (older / COMPLETE).unlink(missing_ok=True)
                shutil.rmtree(older)


class _FewerSaves(TrainerCallback):
    """On a GPU, a save can take longer than the steps that it protects."""

    def __init__(self) -> None:
        self.last = time.monotonic()

    def on_step_end(self, args: TrainingArguments, state: Any, control: Any, **kwargs: Any) -> None:
        if control.should_save:
            control.should_save = broadcast_object_list([time.monotonic() - self.last > SECONDS_BETWEEN_SAVES])[0]
            self.last = time.monotonic() if control.should_save else self.last


class PlannedTrainer(Trainer):
    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, **_: Any) -> Any:
        outputs = model(**inputs)
        if not outputs["loss"].isfinite():
            raise ValueError(
                f"{self.args.run_name}: the loss is {outputs['loss'].item()} at step {self.state.global_step + 1}. "
                "The weights have diverged: lower this stage's learning rate, or train in full precision."
            )
        return (outputs["loss"], outputs) if return_outputs else outputs["loss"]


def group(*modules: nn.Module, **options: float) -> dict[str, Any]:
    """The modules' parameters, as a group for `fit`."""
    return {"params": [parameter for module in modules for parameter in module.parameters()], **options}


def fit(
    objective: nn.Module,
    groups: list[dict[str, Any]],
    collate: Callable[[Draws], dict[str, Any]],
    plan: Dataset,
    validation: np.ndarray,
    settings: TrainerStage,
    folder: Path,
    seed: int,
    compute_metrics: Callable[[Any], dict[str, float]] | None = None,
) -> dict[str, float]:
    """Train the parameter `groups` alone, and return the figures of the weights that are kept."""
    if not len(plan):
        raise ValueError(f"{folder.name}: {settings.epochs} epochs of so few rows is not one example")
    objective.requires_grad_(False)
    for parameter in (parameter for members in groups for parameter in members["params"]):
        parameter.requires_grad_()
    accumulation = settings.trainer.get("gradient_accumulation_steps", 1)
    steps = math.ceil(len(plan) / (settings.batch_size * accumulation * processes().num_processes))
    defaults = {
        "num_train_epochs": 1,
        "train_sampling_strategy": "sequential",
        "per_device_train_batch_size": settings.batch_size,
        "per_device_eval_batch_size": settings.batch_size,
        "lr_scheduler_type": "cosine",
        "warmup_steps": 0.08 if steps > 1 else 0,  # warm-up starts at a rate of 0
        "eval_strategy": "steps" if len(validation) else "no",
        "eval_steps": max(math.ceil(steps / VALIDATIONS), 200),
        "save_steps": max(steps // SAVES, 25),
        "logging_steps": math.ceil(steps / SAVES),
        "logging_nan_inf_filter": False,  # such a loss stops the run
        "label_names": ["targets"],
        "metric_for_best_model": "loss" if settings.patience else None,
        "prediction_loss_only": compute_metrics is None,
        "remove_unused_columns": False,
        "dataloader_pin_memory": False,
        "ddp_find_unused_parameters": True,
        "use_cpu": not torch.cuda.is_available(),
        "report_to": "none",
        "run_name": folder.name,
        "seed": seed,
    }
    callbacks: list[TrainerCallback] = [_Safeguards()]
    if settings.patience:
        if not len(validation):
            raise ValueError(f"{folder.name}: 'patience' needs rows in the split 'val', and no 'cross_fit'")
        each_epoch = math.ceil(steps / max(settings.epochs, 1))
        defaults |= {"eval_steps": each_epoch, "save_strategy": "best", "load_best_model_at_end": True}
        callbacks.append(EarlyStoppingCallback(settings.patience))
    elif "save_steps" not in settings.trainer:
        callbacks.append(_FewerSaves())
    try:
        arguments = TrainingArguments(folder, **(defaults | settings.trainer))
    except TypeError as error:
        raise ValueError(f"{folder.name}: trainer: {error}") from None
    trainer = PlannedTrainer(
        objective,
        arguments,
        collate,
        plan,
        Dataset.from_dict({"index": validation, "draw": np.zeros_like(validation)}),
        compute_metrics=compute_metrics,
        callbacks=callbacks,
        optimizers=(
            torch.optim.AdamW(groups, settings.learning_rate, weight_decay=settings.weight_decay, fused=True),
            None,
        ),
    )
    whole = [marker.parent for marker in folder.glob(f"checkpoint-*/{COMPLETE}")]
    newest = max(whole, key=lambda path: int(path.name.partition("-")[2]), default=None)
    trainer.train(resume_from_checkpoint=newest and str(newest))
    figures: dict[str, float] = {}
    if settings.patience:
        trainer.remove_callback(EarlyStoppingCallback)
        figures = trainer.evaluate() | {"eval_best_epoch": trainer.state.best_global_step / each_epoch}
    elif len(validation):
        last: dict[str, float] = next((log for log in reversed(trainer.state.log_history) if "eval_loss" in log), {})
        figures = last if last.get("step") == trainer.state.global_step else trainer.evaluate()
    objective.eval()
    timings = ("runtime", "second")
    return {key[5:]: value for key, value in figures.items() if key.startswith("eval_") and not key.endswith(timings)}
