"""Bring a grey image of any size and depth to the square that the model reads."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from .levels import STRIP_PIXELS, percentiles

# A line belongs to a margin if it varies by no more than this share of the image's range.
# Exactly flat lines go first, so that a bright margin cannot widen the range of the second pass.
MARGIN_TOLERANCES = (0.0, 0.02)
STRETCH_PERCENTILES = (0.5, 99.5)
SMALLEST_CONTENT = 8
REDUCING_GAP = 3  # an image is first averaged in blocks, down to no less than this many times the wanted size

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


def _spans(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """How much each row, each column and the whole image vary."""
    highs, lows = grey.max(axis=1).astype(np.float64), grey.min(axis=1).astype(np.float64)
    return highs - lows, grey.max(axis=0).astype(np.float64) - grey.min(axis=0), highs.max() - lows.min()


def content_box(grey: np.ndarray) -> Box:
    """Left, top, right and bottom of what lies inside the image's flat margins, nested ones too."""
    left, top, right, bottom = 0, 0, grey.shape[1], grey.shape[0]
    in_rows, in_columns, in_all = _spans(grey)
    for tolerance in MARGIN_TOLERANCES:
        for _ in range(4):
            rows, columns = (np.flatnonzero(span > tolerance * in_all) for span in (in_rows, in_columns))
            if min(len(rows), len(columns)) < SMALLEST_CONTENT:
                break
            inner = left + int(columns[0]), top + int(rows[0]), left + int(columns[-1]) + 1, top + int(rows[-1]) + 1
            if inner == (left, top, right, bottom):
                break
            left, top, right, bottom = inner
            in_rows, in_columns, in_all = _spans(grey[top:bottom, left:right])
    return left, top, right, bottom


def _block_means(values: np.ndarray, down: int, across: int) -> np.ndarray:
    """Floats. A block that the edge cuts short is the mean of what it holds."""
    means = values[::down].astype(np.float32, order="C")
    for start in range(1, down):
        rows = values[start::down]
        means[: len(rows)] += rows
    if down > 1:
        means[:-1] /= down
        means[-1] /= len(values) % down or down
    return np.asarray(Image.fromarray(means).reduce((across, 1))) if across > 1 else means


def resized(values: np.ndarray, size: int, method: Image.Resampling) -> np.ndarray:
    """To `size` x `size` floats, as Pillow would with a `reducing_gap`, but with no copy of the whole as floats."""
    rows, columns = values.shape
    if method == Image.Resampling.BOX:  # blocks change nothing where they fit exactly
        down, across = (1 if length % size else length // size for length in values.shape)
    else:
        down, across = (length // (size * REDUCING_GAP) or 1 for length in values.shape)
    step = down * max(1, STRIP_PIXELS // columns) if down > 1 else rows
    strips = [_block_means(values[top : top + step], down, across) for top in range(0, rows, step)]
    image = Image.fromarray(np.concatenate(strips) if len(strips) > 1 else strips[0])
    return np.asarray(image.resize((size, size), method, (0, 0, columns / across, rows / down)))


def to_square(grey: np.ndarray, size: int) -> np.ndarray:
    """Trim flat margins, resize all the rest to `size` x `size`, and stretch the contrast to [0, 1]."""
    return square_of(grey, content_box(grey), size)


def square_of(grey: np.ndarray, box: Box, size: int) -> np.ndarray:
    """What lies in the box, resized to `size` x `size`, with its contrast stretched to [0, 1]."""
    left, top, right, bottom = box
    return stretch(resized(grey[top:bottom, left:right], size, Image.Resampling.BICUBIC))


def stretch(square: np.ndarray) -> np.ndarray:
    """Spread all but the darkest and the brightest pixels over [0, 1]."""
    low, high = percentiles(square, STRETCH_PERCENTILES)
    if high - low <= 1e-6 * max(abs(high), abs(low)):
        return np.zeros_like(square)
    return np.clip((square - low) / (high - low), 0, 1).astype(np.float32, copy=False)
