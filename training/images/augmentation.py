"""Random views of an image. A view is fixed by its number, so it can be cached, and a resumed run sees the same."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional as F


@dataclass(frozen=True)
class Augmentation:
    """
    `theta` maps a point of the view to the image, both in [-1, 1]. View 0 is the image, and each odd view is the
    mirror image of the one before. The other fields stand for what differs between hospitals.
    """

    theta: np.ndarray
    gamma: float = 1.0
    white: float = 1.0  # the grey level that a narrower window turns white
    local_contrast: float = 0.0
    resolution: float = 1.0
    noise: float = 0.0
    seed: int = 0

    @classmethod
    def draw(cls, seed: int, image: int, number: int) -> "Augmentation":
        flip = np.array([-1 if number % 2 else 1, 1])
        if number < 2:
            return cls(np.column_stack([np.diag(flip), [0, 0]]).astype(np.float32))
        rng = np.random.default_rng([seed, image, number // 2])
        angle = np.radians(rng.uniform(-8, 8))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        zoom = rng.uniform(0.88, 1.3 if rng.random() < 0.2 else 1.1) * rng.uniform(0.95, 1.05, 2)
        return cls(
            np.column_stack([turn * zoom * flip, rng.uniform(-0.06, 0.06, 2)]).astype(np.float32),
            gamma=np.exp(rng.uniform(-0.45, 0.45)),
            white=rng.uniform(0.75, 1) if rng.random() < 0.25 else 1.0,
            local_contrast=rng.uniform(-0.4, 0.9) if rng.random() < 0.35 else 0.0,
            resolution=rng.uniform(0.55, 1) if rng.random() < 0.2 else 1.0,
            noise=rng.uniform(0, 0.025) if rng.random() < 0.2 else 0.0,
            seed=int(rng.integers(1 << 31)),
        )

    @property
    def mirrored(self) -> bool:
        return bool(self.theta[0, 0] < 0)

    def points(self, side: int) -> torch.Tensor:
        """Where the centres of a `side` x `side` grid over the view lie in the image: (1, side, side, 2)."""
        return F.affine_grid(torch.from_numpy(self.theta)[None], [1, 1, side, side], align_corners=False)

    def apply(self, square: np.ndarray) -> np.ndarray:
        size = len(square)
        if self.local_contrast:
            square = square + np.float32(self.local_contrast) * (square - ndimage.uniform_filter(square, size // 12))
        image = F.grid_sample(torch.from_numpy(square)[None, None], self.points(size), "bicubic", align_corners=False)
        if self.resolution < 1:
            image = F.interpolate(image, round(size * self.resolution), mode="bilinear", antialias=True)
            image = F.interpolate(image, size, mode="bicubic")
        view = (image[0, 0] / self.white).clamp(0, 1).numpy() ** np.float32(self.gamma)
        if self.noise:
            view += self.noise * np.random.default_rng(self.seed).standard_normal(view.shape, np.float32)
        return view
