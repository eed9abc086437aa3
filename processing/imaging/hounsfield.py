"""Recognise Hounsfield units, and show them in a lung window."""

import numpy as np

LUNG_LEVEL, LUNG_WIDTH = -600, 1500
AIR = -1024
PADDING_BELOW = -1400  # scanners fill the corners outside their field with -1500, -2000, -2048 or -3024


def looks_like_hounsfield(values: np.ndarray) -> bool:
    """Whether bare numbers have the histogram of a CT slice: peaks at air and at water, little bone, nothing below."""
    if values.dtype.kind not in "if":
        return False
    sample = values[:: max(1, values.shape[0] // 128), :: max(1, values.shape[1] // 128)]
    sample = sample[sample > sample.min()] if sample.min() < np.float32(PADDING_BELOW) else sample
    counts = np.histogram(sample, [-np.inf, PADDING_BELOW, -600, -200, 200, 400, np.inf])[0]
    below, air, gap, water, _, bone = counts / max(sample.size, 1)
    return bool(below < 0.02 and air > 0.05 and water > max(0.1, gap) and bone < 0.15)


def without_padding(units: np.ndarray) -> np.ndarray:
    return np.where(units < PADDING_BELOW, AIR, units).astype(np.float32, copy=False)


def lung_window(units: np.ndarray) -> np.ndarray:
    """Eight-bit grey levels, as in the figures that the model is trained on."""
    share = (without_padding(units) - LUNG_LEVEL) / LUNG_WIDTH + 0.5
    return np.rint(np.clip(share, 0, 1) * 255).astype(np.uint8)
