"""What every container offers: its frames, decoded one at a time and turned the way radiologists look at them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from .limits import ImageReadError, reading


class Frame(NamedTuple):
    """A 2-D array, either of Hounsfield units or of grey levels with dense tissue bright."""

    values: np.ndarray
    is_hounsfield: bool


class Scan(ABC):
    """An open file whose header is within the limits. `caveats` are what a reader of its report should know."""

    path: str
    frames: int
    caveats: tuple[str, ...] = ()
    is_lateral: bool = False

    def read(self, index: int) -> Frame:
        with reading(self.path):
            frame = self._decode(index)
            check_finite(frame.values)
            return frame

    @abstractmethod
    def _decode(self, index: int) -> Frame: ...


def check_finite(values: np.ndarray) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ImageReadError("the image holds NaN or infinite values")


def upright(values: np.ndarray, across: str, down: str) -> np.ndarray:
    """Put the patient's right on the left, and the head or the front at the top.

    `across` and `down` are where the rows and columns lead now: Left, Right, Anterior, Posterior, Head or Feet.
    """
    if down in ("L", "R"):
        values, across, down = values.T, down, across
    return values[:: -1 if down in ("A", "H") else 1, :: -1 if across == "R" else 1]
