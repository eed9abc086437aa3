"""Keep what frozen encoders give, so that it is computed once."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..modeling_m3fm import M3FMModel
from .images.vision import VisionSplit

MOST_TEXTS = 50_000

Encode = Callable[[Tensor], Tensor]


def remembered_bottom(split: VisionSplit, cache: Path) -> Encode:
    """`split.bottom`, through files named after the frozen weights and the pixels, which any run may share."""
    if split.all_tuned:
        return split.bottom
    folder = cache / split.digest()
    folder.mkdir(parents=True, exist_ok=True)

    def bottom(pixel_values: Tensor) -> Tensor:
        paths = [folder / f"{hashlib.sha256(row.tobytes()).hexdigest()}.npy" for row in pixel_values.cpu().numpy()]
        if new := [row for row, path in enumerate(paths) if not path.exists()]:
            for row, hidden in zip(new, split.bottom(pixel_values[new]).half().cpu().numpy(), strict=True):
                np.save(partial := paths[row].with_suffix(f".{os.getpid()}.npy"), hidden)
                partial.replace(paths[row])
        return torch.from_numpy(np.stack([np.load(path) for path in paths])).to(split.model.token_mean)

    return bottom


def remembered_tokens(split: VisionSplit, cache: Path) -> Encode:
    """The whole vision encoder, without gradients. Only the blocks that `split` tunes run each time."""
    bottom = remembered_bottom(split, cache)
    return torch.no_grad()(lambda pixel_values: split.top(bottom(pixel_values).to(split.model.device)))


def remembered_texts(encoder: M3FMModel) -> Encode:
    """`get_text_features` of a frozen text encoder."""
    known: dict[bytes, Tensor] = {}

    @torch.no_grad()
    def embed(input_ids: Tensor) -> Tensor:
        if len(known) > MOST_TEXTS:
            known.clear()
        keys = [row[row != encoder.config.pad_token_id].tobytes() for row in input_ids.cpu().numpy()]
        if new := [row for row, key in enumerate(keys) if key not in known]:
            known.update(zip((keys[row] for row in new), encoder.get_text_features(input_ids[new]), strict=True))
        return torch.stack([known[key] for key in keys])

    return embed
