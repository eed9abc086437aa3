"""
Show an example as another hospital would, or spoil it as a careless export does.

The first teaches the encoder that crop, tone and sharpness mean nothing. The second teaches it to notice.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from ...processing.imaging.geometry import stretch
from ..images.decoys import decoy, soft_tissue_window, whole_field
from ..targets import OTHER_SIDE
from .examples import SIZE, Example
from .painting import smooth_noise

SPOILS = ("inverted", "soft_tissue_window", "partial", "mosaic")
MIRRORED_SHARE = 0.4
COARSE_SHARE = {"cxr": 0.3, "ct": 0.08}  # many of the public radiographs have 128 px, which must not mark their set


def resized(pixels: np.ndarray, width: int, height: int | None = None) -> np.ndarray:
    image = Image.fromarray(np.ascontiguousarray(pixels, np.float32))
    return np.asarray(image.resize((width, height or width), Image.Resampling.BICUBIC))


def _crop(example: Example, rng: Generator) -> np.ndarray:
    """Left, top, right and bottom: near the whole image or, on CT, anywhere from there to a box round the lungs."""
    box = np.array([0.0, 0.0, SIZE, SIZE])
    if example.lungs is not None and "lung" in example.outlines and example.lungs.mean() > 0.1:
        columns, rows = (np.flatnonzero(example.lungs.any(axis)) for axis in (0, 1))
        lungs = np.clip([columns[0] - 14, rows[0] - 14, columns[-1] + 14, rows[-1] + 14], 0, SIZE)
        box += (lungs - box) * max(rng.uniform(-0.6, 1), 0)
    return box + SIZE * rng.uniform(-0.06, 0.06, 4)


def move(example: Example, rng: Generator) -> None:
    """Crop, tilt and at times mirror the pixels and every mask."""
    box, mirrored, angle = _crop(example, rng), rng.random() < MIRRORED_SHARE, rng.normal(0, 0.07)
    scale = (box[2:] - box[:2]) / SIZE * [-1 if mirrored else 1, 1]
    matrix = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * scale
    affine = np.column_stack([matrix, (box[2:] + box[:2]) / 2 - matrix @ [SIZE / 2, SIZE / 2]])

    def warp(values: np.ndarray, resample: Image.Resampling, margin: int = 0) -> np.ndarray:
        shifted = (affine + np.array([0, 0, margin])).ravel().tolist()
        return np.asarray(Image.fromarray(values).transform((SIZE, SIZE), Image.Transform.AFFINE, shifted, resample))

    margin = 40 * int(rng.random() < 0.6)  # what lies outside is a copy of the edge, or else black
    example.pixels = warp(np.pad(example.pixels.astype(np.float32), margin, "edge"), Image.Resampling.BILINEAR, margin)
    for masks in (example.outlines, example.regions):
        masks.update({name: warp(mask.view(np.uint8), Image.Resampling.NEAREST) > 0 for name, mask in masks.items()})
    if mirrored:
        example.targets = {OTHER_SIDE.get(name, name): value for name, value in example.targets.items()}
    example.targets["mirrored"] = float(mirrored)


def shade(example: Example, rng: Generator) -> None:
    """Change sharpness, tone and noise."""
    pixels = example.pixels
    if rng.random() < COARSE_SHARE.get(example.modality or "", 0.2):
        pixels = resized(resized(pixels, int(rng.integers(120, 180))), SIZE)
    if rng.random() < 0.5:
        pixels = pixels + rng.uniform(-0.5, 1.4) * (pixels - ndimage.uniform_filter(pixels, 3))
    if rng.random() < 0.4:
        pixels = pixels + rng.uniform(-0.3, 0.8) * (pixels - ndimage.uniform_filter(pixels, 21))
    if rng.random() < 0.2:  # a narrower window
        pixels = (pixels - rng.uniform(0, 0.08)) / rng.uniform(0.78 if example.modality == "ct" else 0.9, 0.96)
    pixels = pixels.clip(0, 1) ** float(np.exp(rng.uniform(-0.3, 0.45)))
    pixels = pixels + rng.uniform(-0.05, 0.05) * np.sin(2 * np.pi * pixels)
    pixels = pixels * (1 + rng.uniform(0, 0.05) * smooth_noise(rng, 3))
    if rng.random() < 0.4:
        pixels = pixels + rng.uniform(0, 0.035 if example.modality == "ct" else 0.02) * smooth_noise(rng, 200)
    example.pixels = (
        stretch(pixels) if rng.random() < 0.6 else pixels * rng.uniform(0.9, 1.05) + rng.uniform(-0.03, 0.05)
    )


def _part_of(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """About half of a chest: its top, its bottom or one side."""
    kept = int(SIZE * rng.uniform(0.4, 0.58))
    part = slice(kept) if rng.random() < 0.5 else slice(-kept, None)
    return resized(pixels[part] if rng.random() < 0.5 else pixels[:, part], SIZE)


def _mosaic(pixels: np.ndarray, rng: Generator) -> np.ndarray:
    """Several pictures in one, as on a printed film."""
    rows, columns = [(2, 2), (2, 2), (1, 2), (2, 1), (2, 3), (3, 3), (4, 4)][rng.integers(7)]
    gap, level = int(rng.integers(0, 5)), float(rng.random() < 0.4)

    def tile() -> np.ndarray:
        top, left, bottom, right = rng.integers(1, 20, 4)
        small = resized(pixels[top:-bottom, left:-right][:, :: rng.choice([1, -1])], SIZE // columns, SIZE // rows)
        return np.pad(small, gap, constant_values=level)

    return resized(np.block([[tile() for _ in range(columns)] for _ in range(rows)]), SIZE)


_SPOILERS: dict[str, Callable[[np.ndarray, Generator], np.ndarray]] = {
    "soft_tissue_window": soft_tissue_window,
    "partial": _part_of,
    "mosaic": _mosaic,
}


def spoil(example: Example, rng: Generator) -> None:
    """Make of it a picture that must be put right or refused. Nothing is learnt of its findings."""
    kinds = ["turned", "turned", "inverted", "inverted", "partial", "partial", "decoy", "mosaic"]
    kind = rng.choice([*kinds, "soft_tissue_window", "decoy", "decoy"] if example.modality == "ct" else kinds)
    example.outlines, example.regions, example.targets = {}, {}, dict.fromkeys(SPOILS, 0.0)
    if kind == "decoy" and example.modality:
        example.pixels, example.modality = decoy(example.pixels, example.modality, rng), None
    elif example.modality == "ct" and kind != "partial" and rng.random() < 0.3:  # its crop to the body may fail
        example.pixels = whole_field(example.pixels, rng)
    if kind in _SPOILERS:
        example.pixels, example.targets[kind] = _SPOILERS[kind](example.pixels, rng), 1.0
    if kind == "turned" or rng.random() < 0.05:
        example.turns = int(rng.integers(1, 4))
        example.pixels = np.rot90(example.pixels, example.turns)
    if kind == "inverted" or (kind == "turned" and rng.random() < 0.15):
        example.pixels, example.targets["inverted"] = 1 - example.pixels, 1.0
