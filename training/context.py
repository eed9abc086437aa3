"""What the stages of one run share."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from datasets import Dataset

from ..heads import Patches
from ..modeling_m3fm import M3FMForReportGeneration
from ..processing.processing_m3fm import M3FMProcessor
from .feature_cache import Encode, remembered_bottom, remembered_tokens
from .images.image_bank import CHUNK, ImageBank, mirrorable
from .images.vision import VisionSplit
from .recipe import ImageStage, Recipe
from .sources import column, equals, has


@dataclass
class StageContext:
    """`work` holds unfinished stages and features, and `cache` features that runs share. Both are patient data."""

    recipe: Recipe
    rows: Dataset
    model: M3FMForReportGeneration
    processor: M3FMProcessor
    work: Path
    cache: Path | None = None

    def __post_init__(self) -> None:
        self.training = equals(self.rows, "split", "train")
        self.lateral = has(self.rows, "images") & equals(self.rows, "view", "lateral")
        self.not_chest = has(self.rows, "images") & equals(self.rows, "modality", "other")
        self.imaged = has(self.rows, "images") & ~self.lateral & ~self.not_chest
        self.repeats = np.array([source.repeat for source in self.recipe.sources])[column(self.rows, "source")]
        for number, source in enumerate(self.recipe.sources):
            for name, factor in source.repeat_with.items():
                self.repeats[(column(self.rows, "source").to_numpy() == number) & has(self.rows, name)] *= factor

    def split(self, usable: np.ndarray, needs: str) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the usable training rows and validation rows."""
        if not (usable & self.training).any():
            raise ValueError(f"no training row has {needs}")
        return np.flatnonzero(usable & self.training), np.flatnonzero(usable & ~self.training)

    def image_bank(self, stage: ImageStage) -> ImageBank:
        vision = VisionSplit(self.model.m3fm, stage.tuned_blocks)
        views = np.ceil(self.repeats * stage.cached_views) if stage.cached_views > 1 else 1
        views = np.where(self.training, views, 1).astype(int) * self.imaged
        views += views % 2 * (self.training & mirrorable(self.rows))  # a view comes with its mirror image
        folder = self.work if stage.cached_views else None
        frozen: Encode = vision.bottom
        if self.cache and stage.tuned_blocks:
            frozen = remembered_bottom(vision, self.cache)
        elif self.cache:
            frozen = remembered_tokens(VisionSplit(self.model.m3fm, self.recipe.tuned_blocks), self.cache)
        bank = ImageBank(vision, self.processor.image_processor, self.rows, views, self.recipe.seed, folder, frozen)
        if not self.model.m3fm.token_mean.any():
            self._standardise(bank)
        return bank

    @torch.no_grad()
    def patches(self, bank: ImageBank, indices: np.ndarray, draw: int = 0) -> Iterator[tuple[np.ndarray, Patches]]:
        """The rows in batches, each with the encoder's output for one unmirrored view."""
        self.model.eval()
        for start in range(0, len(indices), CHUNK):
            chunk = indices[start : start + CHUNK]
            hidden = bank.fetch([(index, draw) for index in chunk], mirror=False)[0].to(self.model.device)
            yield chunk, self.model.m3fm.patches(bank.split.top(hidden))

    @torch.no_grad()
    def finding_logits(self, indices: np.ndarray, patches: Patches) -> torch.Tensor:
        """Uncalibrated, and by each row's true modality."""
        kinds = column(self.rows, "modality").take(indices).to_pylist()
        modality = torch.tensor([self.model.config.modalities.index(kind) for kind in kinds], device=self.model.device)
        return self.model.image_head(patches, modality).logits.float().cpu()

    @torch.no_grad()
    def _standardise(self, bank: ImageBank) -> None:
        """A backbone's channels differ greatly in scale, and the heads learn far faster once they do not."""
        rows = np.flatnonzero(self.imaged & self.training)
        sample = rows[:: math.ceil(len(rows) / 64)]
        self.model.eval()
        hidden = bank.fetch([(row, 0) for row in sample])[0]
        tokens = bank.split.top(hidden.to(self.model.device)).flatten(0, 1)
        self.model.m3fm.token_mean.copy_(tokens.mean(0))
        self.model.m3fm.token_scale.copy_(tokens.std(0).clamp(min=0.1 * tokens.std(0).mean()))  # a ReLU may be silent
