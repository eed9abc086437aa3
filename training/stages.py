"""The stages that run on `Trainer`. Each picks its rows and parameters, and returns its validation figures."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from ..configuration_m3fm import M3FMConfig
from ..processing.lexicon import LANGUAGES
from . import objectives
from .collators import AlignmentCollator, Collator, ReportCollator
from .context import Run
from .growth import learn_vocabulary
from .image_bank import ImageBank
from .recipe import FineTune, Fitted, Joint, MultiMedCLIP, MultiMedLM, Seeing
from .replay import Replay
from .sources import has
from .texts import Writings, composed_row
from .trainer import Draws, fit, group, make_plan

Figures = dict[str, Any]


def backbone_groups(bank: ImageBank | None, stage: Seeing) -> list[dict[str, Any]]:
    return [group(*bank.split.tuned, lr=stage.backbone_learning_rate)] if bank and bank.split.tuned else []


def _text_encoder(run: Run, stage: MultiMedCLIP | MultiMedLM) -> dict[str, Any]:
    return group(run.model.m3fm.text_model, lr=stage.text_encoder_learning_rate or stage.learning_rate)


def plan_of(run: Run, stage: Fitted, indices: np.ndarray, once: Iterable[int] = (), per_row: int = 1) -> Any:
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
        known = [(truth[~np.isnan(truth)], scores[~np.isnan(truth)]) for truth, scores in columns]
        if aucs := [roc_auc_score(truth, scores) for truth, scores in known if len(set(truth)) == 2]:
            figures[f"{kind}_mean_auc"] = float(np.mean(aucs))
    return figures


def labelled_rows(run: Run, among: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
    told = [has(run.rows, name) for name in ("labels", "absent", "report_en", "report_zh")]
    return run.split(run.imaged & among & np.any(told, 0), "an image with labels or a report")


def multimedclip(run: Run, stage: MultiMedCLIP, folder: Path) -> Figures:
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
        [heads, _text_encoder(run, stage), scale, *backbone_groups(bank, stage)],
        AlignmentCollator(run, bank, stage.captions),
        plan_of(run, stage, train, range(len(run.rows), len(run.rows) + stage.composed)),
        val,
        stage,
        folder,
        run.recipe.seed,
    )


def report_rows(run: Run, languages: list[str], usable: np.ndarray, needs: str) -> tuple[np.ndarray, np.ndarray]:
    """Training and validation indices, as `ReportCollator` counts them. `usable` masks rows or languages."""
    table = np.stack([has(run.rows, f"report_{lang}") for lang in languages], 1) & usable
    if needs:
        run.split(table.max(1), needs)
    return np.flatnonzero(table & run.training[:, None]), np.flatnonzero(table & ~run.training[:, None])


def _composed(run: Run, stage: MultiMedLM, replay: Replay) -> Iterator[int]:
    """Those of `replay` come only where they state what the data lacks, which would be forgotten otherwise."""
    languages, replayed = run.recipe.languages, len(run.rows) + stage.composed
    for number in range(len(run.rows), replayed + stage.replay):
        row = composed_row(run.model.config, run.recipe.seed, number, only_assessed=True) if number >= replayed else {}
        for place, lang in enumerate(languages):
            if lang in LANGUAGES and (not row or replay.needs(row, lang)):
                yield number * len(languages) + place


def multimedlm(run: Run, stage: MultiMedLM, folder: Path) -> Figures:
    model, languages = run.model, run.recipe.languages
    train, val = report_rows(run, languages, ~np.isin(languages, stage.skip), "" if stage.composed else "a report")
    writings = Writings(run, [lang for lang in languages if lang not in stage.skip])
    learn_vocabulary(run)
    encoder = [_text_encoder(run, stage), group(model.m3fm.text_projection)] if stage.tune_text_encoder else []
    replay = Replay(writings)
    return fit(
        objectives.MultiMedLMObjective(model, stage),
        [group(model.decoder), *encoder],
        ReportCollator(run, replay.of if stage.replay else writings.of, languages, denials=stage.replay > 0),
        plan_of(run, stage, train, _composed(run, stage, replay), len(languages)),
        val,
        stage,
        folder,
        run.recipe.seed,
    )


def finetune(run: Run, stage: FineTune, folder: Path) -> Figures:
    model, languages = run.model, stage.languages or run.recipe.languages
    train, val = report_rows(run, languages, run.imaged[:, None], "an image with a report")
    writings = Writings(run, run.recipe.languages)
    learn_vocabulary(run)
    bank = run.image_bank(stage)
    return fit(
        objectives.FineTuneObjective(model, bank.split),
        [group(model.decoder, model.m3fm.vision_projection), *backbone_groups(bank, stage)],
        ReportCollator(run, writings.of, languages, bank),
        plan_of(run, stage, train, per_row=len(languages)),
        val,
        stage,
        folder,
        run.recipe.seed,
    )


def joint(run: Run, stage: Joint, folder: Path) -> Figures:
    train, val = labelled_rows(run)
    model, bank, collator = run.model.eval(), run.image_bank(Seeing()), Collator(run)
    # Their labelled rows would draw the correction back to the prevalence that calibration moved them from.
    left_alone = dict.fromkeys((name for source in run.recipe.sources for name in source.predates), np.nan)

    @torch.no_grad()
    def examples(indices: list[int]) -> list[dict[str, torch.Tensor]]:
        tokens = bank.fetch([(index, 0) for index in indices])[0].to(model.device)
        reading = model.read_patches(model.m3fm.patches(tokens))
        reading.readable.fill_(True)  # the gate refuses a few real images, which still have labels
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
