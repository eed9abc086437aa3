"""
Paint lesions into healthy images, and erase small ones from others.

Most sets hold only the sick or only the healthy, so a hospital's look would pass for disease. A painted image and its
original differ in the lesion alone, and its kind, side and outline are known.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from .examples import MASS_FROM, SEEN_FROM, SIZE, Example, width_of

CT_LESIONS = ("ground_glass", "consolidation", "nodule", "mass")
FEWEST_PIXELS = 16
ERASED_BELOW = 16  # pixels across


class Look(NamedTuple):
    """Ranges to draw from. The radius is in pixels, and softness and irregularity are shares of it."""

    radius: tuple[float, float]
    softness: tuple[float, float]
    irregularity: tuple[float, float]
    density: tuple[float, float]


CT_LOOKS = {
    "ground_glass": Look((7, 42), (0.08, 0.30), (0.25, 0.55), (0.19, 0.52)),
    "consolidation": Look((9, 40), (0.03, 0.10), (0.20, 0.45), (0.80, 1.00)),
    "nodule": Look((3.5, 10), (0.06, 0.16), (0.02, 0.14), (0.70, 1.00)),
    "mass": Look((13, 40), (0.02, 0.04), (0.04, 0.16), (0.95, 1.00)),
}
CXR_LOOKS = {
    "nodule": Look((3, 8), (0.10, 0.22), (0.02, 0.12), (0.09, 0.24)),
    "mass": Look((11, 24), (0.04, 0.10), (0.04, 0.14), (0.16, 0.40)),
}


def smooth_noise(rng: Generator, cells: int, size: int = SIZE) -> np.ndarray:
    """Noise of about unit variance, with `cells` features across."""
    coarse = Image.fromarray(rng.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((size, size), Image.Resampling.BICUBIC))


def _blob(look: Look, chances: np.ndarray, rng: Generator) -> tuple[np.ndarray, float]:
    """A soft outline round a pixel that is drawn by `chances`, and its density."""
    radius, softness, irregularity, density = (low + (high - low) * rng.random() ** 1.3 for low, high in look)
    row, column = divmod(int(np.searchsorted(np.cumsum(chances), rng.random() * chances.sum())), SIZE)
    y, x = np.arange(SIZE, dtype=np.float32)[:, None] - row, np.arange(SIZE, dtype=np.float32) - column
    angle, stretch = rng.uniform(0, np.pi), 1 + irregularity * rng.uniform(0, 2)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    distance = np.hypot((x * cos + y * sin) / stretch, (y * cos - x * sin) * stretch) / radius
    distance += irregularity * sum(
        share * smooth_noise(rng, cells) for share, cells in ((0.8, 14), (0.5, 36), (0.25, 90))
    )
    return 0.5 + 0.5 * np.tanh((1 - distance) / (2 * softness)), density


def _texture(kind: str, rng: Generator) -> np.ndarray | float:
    """Ground glass is mottled, and consolidation has open airways."""
    if kind == "ground_glass":
        return 1 + rng.uniform(0.05, 0.3) * (smooth_noise(rng, 40) + smooth_noise(rng, 128))
    if kind == "consolidation":
        airways = (np.abs(smooth_noise(rng, 22)) < 0.09) & (smooth_noise(rng, 12) > 0.3)
        return 1 - 0.7 * ndimage.uniform_filter(airways.astype(np.float32), 3)
    return 1.0


def _effusion(lungs: np.ndarray, rng: Generator) -> np.ndarray:
    """A crescent along the back of one lung or both: what is left of a lung that is slid forward."""
    rows, side = np.arange(SIZE), rng.random()
    lung_behind = np.maximum.accumulate((ndimage.uniform_filter(lungs, 15) > 0.45)[::-1])[::-1]
    slid = lung_behind[np.minimum(rows + rng.integers(6, 36), SIZE - 1)]
    back = 0.5 + 0.5 * np.tanh((rows[:, None] - np.average(rows, weights=lungs.sum(1)) - 12) / 8)
    chosen = np.where(rows < SIZE // 2, side < 0.7, side > 0.3)
    return ndimage.uniform_filter(lungs * ~slid * back * chosen, 3).astype(np.float32)


def paint_slice(example: Example, rng: Generator) -> None:
    """Add one to four lesions of a kind, and at times an effusion, to a healthy slice whose lungs are outlined."""
    lungs = example.outlines["lung"]
    reach = ndimage.uniform_filter(ndimage.maximum_filter(lungs, 5).astype(np.float32), 3)
    depth = ndimage.uniform_filter(lungs.astype(np.float32), 31)
    wall = (depth > 0.05) & (reach < 0.01)
    if lungs.mean() < 0.04 or not wall.any():
        return
    tissue = float(np.median(example.pixels[wall]))
    tissue_levels = tissue + rng.uniform(0, 0.015) * smooth_noise(rng, 160)

    def fill(share: np.ndarray) -> None:
        example.pixels = example.pixels + share.clip(0, 1) * (tissue_levels - example.pixels).clip(min=-0.05)

    main, wet = str(rng.choice(CT_LESIONS, p=[0.40, 0.20, 0.22, 0.18])), rng.random() < 0.15
    at_the_edge = main in CT_LESIONS[:2] and rng.random() < 0.6
    count = 0 if wet and rng.random() < 0.5 else 1 + rng.binomial(3, 0.45 if main in CT_LESIONS[:2] else 0.1)
    regions: dict[str, np.ndarray] = {}
    for number in range(count):
        kind = "ground_glass" if main == "consolidation" and number and rng.random() < 0.5 else main
        outline, density = _blob(CT_LOOKS[kind], lungs * (0.03 + (1 - depth) ** 2 * at_the_edge), rng)
        if (region := (outline > 0.5) & lungs).sum() >= FEWEST_PIXELS:
            hazy = kind == "nodule" and region.sum() > 60 and rng.random() < 0.3  # a ground-glass nodule is both
            fill(outline * reach * density * _texture(kind, rng) * (0.5 if hazy else 1))
            kinds = ["nodule", *["mass"] * (width_of(region) >= MASS_FROM)] if kind in CT_LESIONS[2:] else [kind]
            for name in ["opacity", *kinds, *["ground_glass"] * int(hazy)]:
                regions[name] = regions.get(name, False) | region
    if wet and ((fluid := _effusion(reach, rng)) > 0.5).sum() > 10 * FEWEST_PIXELS:
        fill(fluid)
        regions["effusion"] = fluid > 0.5
        example.outlines["lung"] = lungs & ~regions["effusion"]
    if regions:
        example.regions = regions | {"abnormal": np.any(list(regions.values()), 0)}
        example.outlines["lesion"] = regions.get("opacity", example.outlines["lesion"])
        example.targets = {name: float(name in regions) for name in ("opacity", "effusion", *CT_LESIONS)}
        example.targets["abnormal"] = 1.0


def paint_film(example: Example, rng: Generator) -> None:
    """Add a nodule or a mass to a healthy radiograph, in the darker half of where lungs usually are."""
    y, x = np.ogrid[0 : 1 : SIZE * 1j, 0 : 1 : SIZE * 1j]
    usual = ((np.abs(x - 0.5) - 0.2) / 0.13) ** 2 + ((y - 0.43) / 0.26) ** 2 < 1
    smooth = ndimage.uniform_filter(example.pixels, 15)
    kind = "nodule" if rng.random() < 0.65 else "mass"
    outline, density = _blob(CXR_LOOKS[kind], usual & (smooth <= np.percentile(smooth[usual], 60)), rng)
    thickness = 0.5 * outline + 0.6 * ndimage.uniform_filter(outline, 5 if kind == "nodule" else 13) * outline
    example.pixels = example.pixels + 1.5 * density * thickness * (0.9 - smooth).clip(min=0)
    example.regions = dict.fromkeys((kind, "opacity", "abnormal"), outline > 0.5)
    unknown = ("tuberculosis", "infiltration", "nodule", "mass", "left_lung", "right_lung")
    example.targets = {name: value for name, value in example.targets.items() if name not in unknown}
    example.targets |= dict.fromkeys(example.regions, 1.0)


def _blot_out(pixels: np.ndarray, hole: np.ndarray, lungs: np.ndarray, rng: Generator) -> np.ndarray | None:
    """The pixels with a hole filled from the lung round it. None if it does not lie free in the lung."""
    hole = ndimage.maximum_filter(hole, 5)
    ring = ndimage.maximum_filter(hole, 7) & ~hole
    if not ring.any() or lungs[ring].mean() < 0.8:
        return None
    level = np.percentile(pixels[ring], 40) + 0.012 * smooth_noise(rng, 128)
    return pixels + ndimage.uniform_filter(hole.astype(np.float32), 3) * np.minimum(level - pixels, 0)


def erase_small_nodule(example: Example, rng: Generator) -> None:
    """
    Turn half of the slices with a small nodule into healthy twins from the same scanner. Other slices lose a spot of
    healthy lung, so that the trace of erasing says nothing. A nodule too small to be seen is never taught as one.
    """
    nodule, lungs = example.regions.get("nodule"), example.lungs
    if lungs is None or not lungs.any():
        return
    width = width_of(nodule) if nodule is not None else SIZE
    if nodule is not None and width < ERASED_BELOW and (width < SEEN_FROM or rng.random() < 0.45):
        if (pixels := _blot_out(example.pixels, nodule, lungs, rng)) is not None:
            example.pixels, example.regions, example.outlines["lesion"] = pixels, {}, np.zeros_like(lungs)
            example.targets = dict.fromkeys(("abnormal", "opacity", "effusion", *CT_LESIONS), 0.0)
        elif width < SEEN_FROM:
            example.regions, example.targets = {}, {"mass": 0.0}
            del example.outlines["lesion"]
    elif "lesion" in example.outlines and rng.random() < 0.3:
        spot = np.zeros_like(lungs)
        spot.flat[rng.choice(np.flatnonzero(lungs))] = True
        spot = ndimage.maximum_filter(spot, rng.integers(2, 6))
        if not (ndimage.maximum_filter(spot, 9) & example.outlines["lesion"]).any():
            pixels = _blot_out(example.pixels, spot, lungs, rng)
            example.pixels = example.pixels if pixels is None else pixels
