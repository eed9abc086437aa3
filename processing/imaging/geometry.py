"""Bring a grey image of any size and depth to the square that the model reads."""

import numpy as np
from PIL import Image

# A line belongs to a margin if it varies by no more than this share of the image's range.
# Exactly flat lines go first, so that a bright margin cannot widen the range of the second pass.
MARGIN_TOLERANCES = (0.0, 0.02)
STRETCH_PERCENTILES = (0.5, 99.5)
SMALLEST_CONTENT = 8

Box = tuple[int, int, int, int]


def content_box(grey: np.ndarray) -> Box:
    """Left, top, right and bottom of what lies inside the image's flat margins, nested ones too."""
    left, top, right, bottom = 0, 0, grey.shape[1], grey.shape[0]
    for tolerance in MARGIN_TOLERANCES:
        for _ in range(4):
            view = grey[top:bottom, left:right]
            highs, lows = view.max(axis=1).astype(np.float32), view.min(axis=1).astype(np.float32)
            flat = tolerance * (highs.max() - lows.min())
            rows = np.flatnonzero(highs - lows > flat)
            columns = np.flatnonzero(view.max(axis=0).astype(np.float32) - view.min(axis=0) > flat)
            if min(len(rows), len(columns)) < SMALLEST_CONTENT:
                break
            inner = left + int(columns[0]), top + int(rows[0]), left + int(columns[-1]) + 1, top + int(rows[-1]) + 1
            if inner == (left, top, right, bottom):
                break
            left, top, right, bottom = inner
    return left, top, right, bottom


def to_square(grey: np.ndarray, size: int) -> np.ndarray:
    """Trim flat margins, resize all the rest to `size` x `size`, and stretch the contrast to [0, 1]."""
    left, top, right, bottom = content_box(grey)
    content = Image.fromarray(np.ascontiguousarray(grey[top:bottom, left:right], dtype=np.float32))
    return stretch(np.asarray(content.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3.0)))


def stretch(square: np.ndarray) -> np.ndarray:
    """Spread all but the darkest and the brightest pixels over [0, 1]."""
    low, high = np.percentile(square, STRETCH_PERCENTILES)
    if high - low <= 1e-6 * max(abs(high), abs(low)):
        return np.zeros_like(square)
    return np.clip((square - low) / (high - low), 0, 1).astype(np.float32)
