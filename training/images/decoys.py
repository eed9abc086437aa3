"""
Images that the model must refuse, made from chest images, noise and the two photographs in scikit-learn.

Real heads, abdomens and limbs are few. These add to them: each keeps the look of a scan but lacks the lungs.
"""

from functools import cache

import numpy as np
from scipy import ndimage
from sklearn.datasets import load_sample_images

from ...processing.imaging.geometry import to_square


def _field(rng: np.random.Generator, size: int, scale: float) -> np.ndarray:
    """Smooth noise of unit variance, with features about `scale` of the image across."""
    field = ndimage.gaussian_filter(rng.standard_normal((size, size)), scale * size)
    return (field - field.mean()) / field.std()


def _radius(rng: np.random.Generator, size: int, low: float, high: float) -> np.ndarray:
    """Below 1 inside a wobbly central ellipse whose half axes lie between `low` and `high`."""
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    return np.hypot(x / rng.uniform(low, high), y / rng.uniform(low, high)) + 0.025 * _field(rng, size, 0.06)


def _organs(rng: np.random.Generator, size: int, level: float, contrast: float) -> np.ndarray:
    """Soft tissue: overlapping organs, vessels and pockets of gas."""
    tissue = np.full((size, size), level - contrast / 2)
    for _ in range(rng.integers(2, 9)):
        shape = _field(rng, size, rng.uniform(0.008, 0.06)) > rng.uniform(0.4, 1.8)
        tissue[shape] = level + contrast * rng.uniform(-0.6, 1)
    tissue[_field(rng, size, rng.uniform(0.01, 0.03)) > rng.uniform(1.7, 3.5)] = 0.05
    if rng.random() < 0.35:  # the stomach and the colon: large pockets at the front, with no vessels in them
        tissue[: size // 2][_field(rng, size, 0.04)[: size // 2] > rng.uniform(1.1, 1.9)] = 0.05
    return ndimage.gaussian_filter(tissue, 0.8) + rng.uniform(0.03, 0.2) * contrast * _field(rng, size, 0.003)


def _abdomen(square: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A chest slice with organs in place of its lungs, in a lung window, a soft-tissue one, or as MRI."""
    size = len(square)
    radius = _radius(rng, size, 0.85, 1.05)
    air = ndimage.gaussian_filter(square, 2) < 0.85 * np.percentile(square, 75)
    lungs = ndimage.gaussian_filter(ndimage.binary_dilation(air, iterations=3).astype(float), 1)
    look = rng.random()
    if look < 0.3:
        wall, organs = square, _organs(rng, size, np.percentile(square, 80), 0.08)
    else:
        wall = square ** rng.uniform(2, 10) * rng.uniform(0.5, 1)
        organs = _organs(rng, size, rng.uniform(0.25, 0.6), rng.uniform(0.15, 0.6))
    if look > 0.75:  # as in MRI: dark bone, and brightness that drifts across the field
        wall = 1 - square ** rng.uniform(2, 6) * 0.9
        wall, organs = (part * np.exp(0.25 * _field(rng, size, 0.15)) * 0.7 for part in (wall, organs))
    return np.where(radius < 1, wall * (1 - lungs) + organs * lungs, square * (rng.random() < 0.3) * (radius > 1.15))


def _head(square: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A ring of bone round soft tissue."""
    radius = _radius(rng, len(square), 0.6, 0.98)
    level = rng.uniform(0.2, 0.95)
    image = _organs(rng, len(square), level, rng.uniform(0.02, 0.3))
    image[(radius > rng.uniform(0.8, 0.92)) | (_field(rng, len(square), 0.02) > rng.uniform(1, 4))] = 1
    image[radius > 0.95] = level
    return ndimage.gaussian_filter(image * (radius < 1), 0.7)


def _collage(square: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A body made of pieces of a slice's mediastinum and back: real tissue, but no lung."""
    size = len(square)
    image, spread = np.zeros((size, size)), size // 10
    for piece in range(6):
        top, side = rng.integers(size // 8, size * 3 // 4), rng.integers(spread, 2 * spread + 1)
        patch = square[top : top + 2 * side, size // 2 - side // 2 : size // 2 + side // 2 + 1]
        patch = np.pad(patch, size, mode="symmetric")[rng.integers(size) :, rng.integers(size) :]
        patch = np.rot90(to_square(patch[: size * 2 // 3, : size * 2 // 3], size), int(rng.integers(4)))
        patch = patch ** rng.uniform(1, 4)
        weight = ndimage.gaussian_filter((_field(rng, size, 0.05) > 0.3).astype(float), 1.5) if piece else 1
        image = image * (1 - weight) + weight * patch * rng.uniform(0.4, 1)
    radius = _radius(rng, size, 0.8, 1.0)
    fat = ndimage.gaussian_filter((radius > rng.uniform(0.85, 0.98)).astype(float), 1)
    return (image * (1 - fat) + fat * rng.uniform(0.1, 0.9)) * (radius < 1)


def _scene(square: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Overlapping shaded and textured shapes of all sizes, which have the statistics of a photograph."""
    size = len(square)
    y, x = np.mgrid[:size, :size]
    textures = [_field(rng, size, scale) for scale in (0.002, 0.005, 0.015, 0.1)]
    image = rng.random() + 0.1 * textures[-1]
    for reach in np.sort(size / 2 * rng.random(rng.integers(5, 120)) ** 3 + 2)[::-1]:
        across, down = (x - rng.integers(size)) * rng.uniform(0.3, 3), y - rng.integers(size)
        inside = (np.hypot(across, down) if rng.random() < 0.6 else np.maximum(abs(across), abs(down))) < reach
        image[inside] = rng.random() + rng.uniform(0, 0.2) * textures[rng.integers(4)][inside]
    return ndimage.rotate(image, rng.uniform(0, 90), reshape=False, order=1, mode="mirror").clip(0, 1)


@cache
def _photographs() -> list[np.ndarray]:
    return load_sample_images().images


def _photograph(square: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Part of a real photograph, bent, and at times cut out on a dark ground as a scan is."""
    size, photograph = len(square), _photographs()[rng.integers(2)] @ rng.dirichlet(np.ones(3)) / 255
    side = rng.integers(min(photograph.shape) // 4, min(photograph.shape))
    top, left = (rng.integers(length - side + 1) for length in photograph.shape)
    part = np.rot90(to_square(photograph[top : top + side, left : left + side], size), int(rng.integers(4)))
    places = np.mgrid[:size, :size] + rng.uniform(0, 0.06) * size * np.array([_field(rng, size, 0.1) for _ in "yx"])
    image = ndimage.map_coordinates(part, places, order=1, mode="mirror")
    image = 1 - image if rng.random() < 0.3 else image
    return image * (_radius(rng, size, 0.7, 1.1) < 1) if rng.random() < 0.4 else image


def _limb(square: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The shoulder, neck or abdomen of a radiograph, enlarged."""
    band = len(square) // 6
    left = rng.integers(len(square) // 2)
    strip = square[:band] if rng.random() < 0.5 else square[-band:]
    return np.rot90(strip[:, left : left + len(square) // 2], int(rng.integers(4)))


def _noise(square: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    field = _field(rng, len(square), rng.choice([0.0, 0.003, 0.01, 0.1]))
    return field * (_radius(rng, len(square), 0.6, 2) < 1) * (rng.random() < 0.9)


MAKERS = {
    "ct": (_abdomen, _abdomen, _abdomen, _collage, _collage, _head, _scene, _photograph),
    "cxr": (_limb, _limb, _scene, _photograph, _noise),
}


def decoy(square: np.ndarray, modality: str, rng: np.random.Generator) -> np.ndarray:
    """An image that is no chest image, from one that is. Both are squares in [0, 1]."""
    makers = MAKERS[modality]
    image = makers[rng.integers(len(makers))](square, rng)
    return whole_field(image, rng) if modality == "ct" and rng.random() < 0.3 else to_square(image, len(square))


def soft_tissue_window(square: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A slice with black lungs. Decoys come in this window, so chests must too, or it would mark a decoy."""
    floor = np.percentile(square, 80) * rng.uniform(0.65, 0.9)
    return to_square(((square - floor) / (1 - floor)).clip(0, 1) ** rng.uniform(1, 4), len(square))


def whole_field(square: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A cropped slice as a scanner shows it: smaller, with air round it and the table below."""
    size = len(square)
    margins = (size * rng.uniform([[0.05], [0.0]], [[0.45], [0.2]], (2, 2))).astype(int) + 3
    image = np.pad(
        np.where(_radius(rng, size, 1.0, 1.3) < 1, square, square.min()), margins, constant_values=square.min()
    )
    y, x = np.mgrid[-1 : 1 : len(image) * 1j, -1 : 1 : image.shape[1] * 1j]
    image[x * x + y * y < 1] += rng.uniform(0, 0.2) * (image[x * x + y * y < 1] == square.min())
    for height in rng.uniform(1 - 2 * margins[0, 1] / len(image), 1, 2):
        image[np.abs(y + rng.uniform(0, 0.25) * x * x - height) < 0.012] = square.max() * rng.uniform(0.4, 1)
    return to_square(image, size)
