"""Serve the tuned part of the vision encoder its input, from a cache of the frozen part's output where there is one."""

import hashlib
import math
import zlib
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor
from tqdm import tqdm

from ...processing.image_processing_m3fm import M3FMImageProcessor
from ...processing.imaging.geometry import content_box
from ...processing.io.images import read_grey
from ..feature_cache import Encode
from ..sources import column, equals, fingerprint
from ..trainer import processes
from .augmentation import Augmentation
from .vision import VisionSplit

CHUNK = 8
MOST_CACHED_VIEWS = 20_000  # 4 GB for DINOv2-small, all of it computed before the first step
MOST_KEPT_IMAGES = 5_000  # 1 GB in memory. Decoding a file takes longer than a GPU's step on it


def mirrorable(rows: Dataset) -> np.ndarray:
    """CT slices are also shown mirrored. On a radiograph the heart's side is part of what must be learnt."""
    return equals(rows, "modality", "ct")


class ImageBank:
    """
    `views[i]` views of row `i`'s first image are computed once and kept in `folder`. With no folder, nothing frozen
    or too many views, each draw is a new view. `frozen` gives what `split.bottom` does, and is used for the views that
    other stages or runs may need too.
    """

    def __init__(
        self,
        split: VisionSplit,
        processor: M3FMImageProcessor,
        rows: Dataset,
        views: np.ndarray,
        seed: int,
        folder: Path | None,
        frozen: Encode,
    ) -> None:
        self.frozen, self.fixed = frozen, bool(folder) and not split.all_tuned and views.sum() <= MOST_CACHED_VIEWS
        self.split, self.processor, self.rows, self.views, self.seed = split, processor, rows, views, seed
        self.mirrorable = mirrorable(rows)
        self.starts = np.cumsum(views) - views
        self.square: Callable[[str], np.ndarray] = processor.square
        self.cache: np.ndarray | None = None
        if folder and self.fixed:
            path = folder / f"features-{self._fingerprint()}.npy"
            with processes().main_process_first():
                if not path.exists():
                    self._fill(path)
            self.cache = np.load(path, mmap_mode="r")
        elif np.count_nonzero(views) <= MOST_KEPT_IMAGES:
            self.square = cache(processor.square)

    def _fingerprint(self) -> str:
        paths = fingerprint(self.rows.select_columns("images"))
        form = self.processor.image_size, self.processor.image_mean, self.processor.image_std
        return hashlib.sha256(repr((paths, form, self.split.digest())).encode() + self.views.tobytes()).hexdigest()[:16]

    def _fill(self, path: Path) -> None:
        slots = [(image, number) for image, count in enumerate(self.views) for number in range(count)]
        self.split.model.eval()
        partial = path.with_suffix(".partial")
        shape = (len(slots), *self._compute(slots[:1]).shape[1:])
        cache = np.lib.format.open_memmap(partial, "w+", np.float16, shape)
        for start in tqdm(range(0, len(slots), CHUNK), "frozen features", unit_scale=CHUNK, unit="view", mininterval=5):
            cache[start : start + CHUNK] = self._compute(slots[start : start + CHUNK]).float().cpu().numpy()
        cache.flush()
        partial.rename(path)

    def _view(self, image: int, number: int) -> Augmentation:
        number = number if self.mirrorable[image] else 2 * number
        if not self.fixed:
            return Augmentation.draw(self.seed, image, number)
        name = Path(column(self.rows, "images")[image][0].as_py()).name  # the same views in every run, to be shared
        return Augmentation.draw(0, zlib.crc32(name.encode()), number)

    def _compute(self, slots: Sequence[tuple[int, int]]) -> Tensor:
        paths = column(self.rows, "images")
        squares = {image: self.square(paths[image][0].as_py()) for image in {image for image, _ in slots}}
        views = np.stack([self._view(image, number).apply(squares[image]) for image, number in slots])
        recurring = self.fixed or not any(number for _, number in slots)
        return (self.frozen if recurring else self.split.bottom)(torch.from_numpy(self.processor.pixel_values(views)))

    def fetch(
        self, draws: Sequence[tuple[int, int]], mirror: bool = True, twins: Sequence[int] = ()
    ) -> tuple[Tensor, list[Augmentation]]:
        """
        The input and the view for each `(image, draw)`, then the mirror images of those at the places `twins`.

        Draw 0 is the plain image. An image that is to meet its report must not be mirrored: the report names sides.
        """
        # Every third view keeps the alternation of mirroring, and none is the mirror image of another.
        slots = [(image, 3 * draw if self.cache is None else draw % self.views[image]) for image, draw in draws]
        slots = [(image, number if mirror else number - number % 2 * self.mirrorable[image]) for image, number in slots]
        slots += [(slots[place][0], slots[place][1] ^ 1) for place in twins]
        if self.cache is None:
            hidden = self._compute(slots)
        else:
            hidden = torch.from_numpy(self.cache[[self.starts[image] + number for image, number in slots]]).float()
        return hidden, [self._view(*slot) for slot in slots]


@lru_cache(MOST_KEPT_IMAGES)
def _extent(path: str) -> tuple[tuple[int, int, int, int], tuple[int, ...]]:
    """The part of an image that the processor keeps, and the whole image's width and height."""
    grey = read_grey(path, laterals=True)
    return content_box(grey), grey.shape[::-1]


def box_mask(path: str, box: dict[str, float], view: Augmentation, patches: int) -> np.ndarray:
    """Which of a view's patches touch a box, given in shares of the image as it is stored."""
    (left, top, right, bottom), stored = _extent(path)
    side = math.isqrt(patches)
    points = (view.points(side).numpy().reshape(-1, 2) + 1) / 2 * [right - left, bottom - top] + [left, top]
    points, reach = points / stored, 0.5 / side
    low, size = np.array([box["x"], box["y"]]), np.array([box["width"], box["height"]])
    return ((points >= low - reach) & (points <= low + size + reach)).all(1)
