"""The encoder stage: the whole vision encoder, with its maps of findings, outlines and checks of the picture."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...configuration_m3fm import SIDES
from ...heads import OUTLINES, TRAITS, UNSEEN, Evidence, pool
from ...losses import box_loss, findings_loss, masked_mean, outline_loss
from ..collators import Batch, Collator
from ..context import StageContext
from ..encoder.distortion import SPOILS, move, resized, shade, spoil
from ..encoder.examples import SIZE, Example, read_example
from ..encoder.painting import FEWEST_PIXELS, erase_small_nodule, paint_film, paint_slice
from ..objectives import Objective, Outputs
from ..recipe import Encoder, ImageStage
from ..sources import column
from ..targets import as_vector, lung_targets
from ..trainer import Draws, fit, make_plan
from .common import Figures, mean_auc

MASK_SIZE = 64
MOST_VALIDATION_ROWS = 600  # the loss is only watched here. `calibrate` scores all of `val`


@dataclass
class EncoderCollator(Collator):
    """A training row is painted, moved and shaded anew for each draw. A validation row comes as it is."""

    stage: Encoder
    first_draw: int

    def example(self, row: dict[str, Any], index: int, draw: int) -> Example:
        example = read_example(row, self.run.model.config, self.run.recipe)
        if row["split"] != "train":
            return example
        example.targets = {name: p for name, p in example.targets.items() if abs(p - 0.5) >= self.stage.ignore_within}
        rng = np.random.default_rng([self.run.recipe.seed, self.first_draw, index, draw])
        if example.modality == "ct":
            erase_small_nodule(example, rng)
        if example.is_healthy and rng.random() < self.stage.painted.get(example.modality or "", 0):
            if example.modality == "cxr":
                paint_film(example, rng)
            elif "lung" in example.outlines:
                paint_slice(example, rng)
        move(example, rng)
        example.targets |= dict.fromkeys(SPOILS, 0.0) | _sides(example)
        if rng.random() < self.stage.spoiled:
            spoil(example, rng)
        shade(example, rng)
        return example

    def __call__(self, draws: Draws) -> Batch:
        config, processor = self.run.model.config, self.run.processor.image_processor
        rows = self.rows([draw["index"] for draw in draws])
        examples = [self.example(row, **draw) for row, draw in zip(rows, draws, strict=True)]
        size = self.stage.image_size or config.image_size
        squares = np.stack([resized(example.pixels, size).clip(0, 1) for example in examples])
        known = [example.targets if example.modality else {} for example in examples]
        own = [
            {name: value for name, value in targets.items() if name in config.findings.get(example.modality, ())}
            for targets, example in zip(known, examples, strict=True)
        ]
        return {
            "pixel_values": torch.from_numpy(processor.pixel_values(squares)),
            "kinds": torch.tensor([[one.modality == kind for kind in config.modalities] for one in examples]),
            "targets": self.vectors(own),
            "by_lung": torch.stack([self.vectors(_by_lung(targets, config)) for targets in own]),
            "outlines": _masks([example.outlines for example in examples], OUTLINES, np.nan),
            "regions": _masks([example.regions for example in examples], config.finding_names, 0),
            "turns": torch.tensor([example.turns for example in examples]),
            "traits": torch.from_numpy(np.stack([as_vector(targets, TRAITS) for targets in known])),
        }


def _sides(example: Example) -> dict[str, float]:
    """The diseased lungs, where the opacities' region is known. The patient's left is the image's right."""
    if "opacity" not in example.regions:
        return dict.fromkeys(SIDES, 0.0) if example.targets.get("opacity") == 0 else {}
    right, left = (int(half.sum()) for half in np.hsplit(example.regions["opacity"], 2))
    sides = dict(zip(SIDES, (left, right), strict=True))
    plain = max(FEWEST_PIXELS / 2, 0.1 * (left + right))  # less may be the other lung's lesion, across the middle
    return {side: float(area > 0) for side, area in sides.items() if not 0 < area < plain}


def _by_lung(targets: dict[str, float], config: Any) -> list[dict[str, float]]:
    """A clear lung has no lesion. Which lesions a diseased one has is known only if the other is clear."""
    return lung_targets(targets, config) if 0 in (targets.get(side) for side in SIDES) else [{}, {}]


def _masks(rows: Sequence[dict[str, np.ndarray]], names: Sequence[str], unknown: float) -> Tensor:
    """The share of each cell that a mask covers: (rows, names, MASK_SIZE, MASK_SIZE)."""
    shares = torch.full((len(rows), len(names), MASK_SIZE, MASK_SIZE), float(unknown))
    for row, masks in enumerate(rows):
        for name in masks.keys() & names:
            mask = torch.from_numpy(masks[name].astype(np.float32))
            shares[row, names.index(name)] = F.avg_pool2d(mask[None], SIZE // MASK_SIZE)[0]
    return shares


def region_loss(evidence: Evidence, regions: Tensor) -> Tensor:
    """
    A finding's map must point into its region, and must not find it anywhere else. So a set's look, which is
    everywhere, cannot stand in for its lesions.
    """
    inside = F.adaptive_max_pool2d(regions, evidence.scores.shape[1]) > 0.15
    near = (F.max_pool2d(inside.float(), 3, 1, 1) > 0).permute(0, 2, 3, 1)
    elsewhere = pool(evidence.values.float(), evidence.scores.float().masked_fill(near, -UNSEEN))
    marked = inside.flatten(2).any(2)
    return box_loss(evidence.attention.float(), inside.flatten(2)) + masked_mean(F.softplus(elsewhere), marked)


class EncoderObjective(Objective):
    def forward(
        self,
        pixel_values: Tensor,
        kinds: Tensor,
        targets: Tensor,
        by_lung: Tensor,
        outlines: Tensor,
        regions: Tensor,
        turns: Tensor,
        traits: Tensor,
    ) -> Outputs:
        model, modality = self.model, kinds.int().argmax(1)
        patches = model.m3fm.patches(model.m3fm.vision_tokens(pixel_values))
        evidence = model.image_head(patches, modality)
        drawn = F.interpolate(model.outline_head(patches).float(), MASK_SIZE, mode="bilinear")
        turn_logits, trait_logits = model.picture_head.turns_and_traits(patches)
        loss = (
            findings_loss(evidence.logits, targets, self.weights(targets))
            + 0.1 * findings_loss(evidence.by_lung.flatten(1), by_lung.flatten(1))
            + 0.4 * region_loss(evidence, regions)
            + 0.5 * outline_loss(drawn, outlines)
            + 0.5 * findings_loss(model.gate.head(patches), kinds.float())
            + 0.5 * findings_loss(trait_logits, traits)
            + 0.5 * masked_mean(F.cross_entropy(turn_logits.float(), turns, reduction="none"), kinds.any(1))
        )
        return {"loss": loss, "logits": evidence.logits.float(), "modality": modality}

    def weights(self, targets: Tensor) -> Tensor:
        """`abnormal` decides whether a study is cleared, so it counts double. A side repeats `opacity`."""
        weights = {"abnormal": 2.0} | dict.fromkeys(SIDES, 0.5)
        return targets.new_tensor([weights.get(name, 1.0) for name in self.model.config.finding_names])


def _backbone_groups(backbone: nn.Module, stage: Encoder) -> list[dict[str, Any]]:
    """Each block learns `layer_decay` times as fast as the one above it. Norms and biases do not decay."""
    blocks = {name: re.search(r"\.(\d+)\.", name) for name, _ in backbone.named_parameters()}
    top = max((int(block[1]) + 1 for block in blocks.values() if block), default=0)
    groups: dict[tuple[int, bool], list[Tensor]] = {}
    for name, parameter in backbone.named_parameters():
        level = int(block[1]) + 1 if (block := blocks[name]) else 0 if "embed" in name else top
        if level >= stage.frozen_levels:
            groups.setdefault((level, parameter.ndim in (2, 4)), []).append(parameter)
    rate, decay = stage.backbone_learning_rate, stage.weight_decay
    return [
        {"params": members, "lr": rate * stage.layer_decay ** (top - level), "weight_decay": decay * decays}
        for (level, decays), members in groups.items()
    ]


def _emphasis(run: StageContext, stage: Encoder) -> np.ndarray:
    """This stage's factor on how often each row is drawn."""
    paths = [source.path for source in run.recipe.sources]
    if unknown := stage.emphasis.keys() - paths:
        raise ValueError(f"emphasis: no source has the path '{min(unknown)}'")
    return np.array([stage.emphasis.get(path, 1.0) for path in paths])[column(run.rows, "source").to_numpy()]


def encoder(run: StageContext, stage: Encoder, folder: Path) -> Figures:
    model, seed = run.model, run.recipe.seed
    if not model.config.locates_findings:
        raise ValueError(f"{run.recipe.init} was not trained by an 'encoder' stage, so it cannot go on with one")
    train, val = run.split(run.imaged | run.lateral | run.not_chest, "an image")
    run.image_bank(ImageStage(cached_views=0))  # which standardises a new backbone's tokens
    for parameter in model.image_head.layout.parameters():
        parameter.data.zero_()  # it was fitted to features that now change
    heads = [
        parameter
        for head in (model.image_head, model.outline_head, model.picture_head, model.gate.head)
        for name, parameter in head.named_parameters()
        if not name.startswith("layout.")
    ]
    backbone = model.m3fm.vision_model
    if model.device.type == "cpu":  # where the fused attention's backward pass takes four times as long in bf16
        backbone.set_attn_implementation("eager")
    if stage.compile:
        for block in max((part for part in backbone.modules() if isinstance(part, nn.ModuleList)), key=len):
            block.compile(dynamic=False)
    first_draw = int(folder.name.partition("-")[0]) + 100 * bool(run.recipe.init)  # no stage repeats another's draws
    return fit(
        EncoderObjective(model),
        [{"params": heads}, *_backbone_groups(backbone, stage)],
        EncoderCollator(run, stage, first_draw),
        make_plan(train, (run.repeats * _emphasis(run, stage))[train] * stage.epochs, seed, first_draw),
        np.sort(np.random.default_rng(seed).permutation(val)[:MOST_VALIDATION_ROWS]),
        stage,
        folder,
        seed,
        partial(mean_auc, model.config),
    )
