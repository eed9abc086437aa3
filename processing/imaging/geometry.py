"""Bring a grey image of any size and depth to the square that the model reads."""

from typing import NamedTuple

import numpy as np
from PIL import Image

# A line belongs to a margin if it varies by no more than this share of the image's range.
# Exactly flat lines go first, so that a bright margin cannot widen the range of the second pass.
MARGIN_TOLERANCES = (0.0, 0.02)
STRETCH_PERCENTILES = (0.5, 99.5)
SMALLEST_CONTENT = 8

Box = tuple[int, int, int, int]  # left, top, right and bottom, in pixels
ShareBox = tuple[float, float, float, float]  # x, y, width and height, as shares of an image


def as_shares(box: Box, shape: tuple[int, ...]) -> ShareBox:
    (left, top, right, bottom), (rows, columns) = box, shape
    return left / columns, top / rows, (right - left) / columns, (bottom - top) / rows


def within(inner: ShareBox, outer: ShareBox) -> ShareBox:
    """`inner`, which is in shares of the box `outer`, in shares of the image that holds `outer`."""
    x, y, width, height = outer
    return x + inner[0] * width, y + inner[1] * height, inner[2] * width, inner[3] * height


class Turn(NamedTuple):
    """What sets a stored image upright: first a transposition, then flips."""

    transpose: bool = False
    flip_down: bool = False
    flip_across: bool = False

    @classmethod
    def upright(cls, across: str, down: str) -> "Turn":
        """
        Puts the patient's right on the left, and the head or the front at the top.

        `across` and `down` are where the rows and columns lead now: Left, Right, Anterior, Posterior, Head or Feet.
        """
        if transpose := down in ("L", "R"):
            across, down = down, across
        return cls(transpose, down in ("A", "H"), across == "R")

    def apply(self, values: np.ndarray) -> np.ndarray:
        return self._flipped(values.T if self.transpose else values)

    def undo(self, values: np.ndarray) -> np.ndarray:
        return self._flipped(values).T if self.transpose else self._flipped(values)

    def undo_box(self, box: ShareBox) -> ShareBox:
        x, y, width, height = box
        x, y = 1 - x - width if self.flip_across else x, 1 - y - height if self.flip_down else y
        return (y, x, height, width) if self.transpose else (x, y, width, height)

    def _flipped(self, values: np.ndarray) -> np.ndarray:
        return values[:: -1 if self.flip_down else 1, :: -1 if self.flip_across else 1]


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
    return square_of(grey, content_box(grey), size)


def square_of(grey: np.ndarray, box: Box, size: int) -> np.ndarray:
    """What lies in the box, resized to `size` x `size`, with its contrast stretched to [0, 1]."""
    left, top, right, bottom = box
    content = Image.fromarray(np.ascontiguousarray(grey[top:bottom, left:right], dtype=np.float32))
    return stretch(np.asarray(content.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3.0)))


def stretch(square: np.ndarray) -> np.ndarray:
    """Spread all but the darkest and the brightest pixels over [0, 1]."""
    low, high = np.percentile(square, STRETCH_PERCENTILES)
    if high - low <= 1e-6 * max(abs(high), abs(low)):
        return np.zeros_like(square)
    return np.clip((square - low) / (high - low), 0, 1).astype(np.float32)
