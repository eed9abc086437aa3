"""Recognise Hounsfield units, and show them in a lung window."""

from functools import cache
from typing import NamedTuple

import numpy as np

from .levels import look_up, sample_of

LUNG_LEVEL, LUNG_WIDTH = -600, 1500
AIR = -1024
PADDING_BELOW = -1400  # scanners fill the corners outside their field with -1500, -2000, -2048 or -3024
OFFSETS = (1024, 32768)  # what is added to the units to store them without a sign


class _Shares(NamedTuple):
    """Of a slice's pixels, by their units. `gap` lies between lung and fat, where a slice has next to nothing."""

    below_air: float
    air: float
    gap: float
    water: float
    dense: float
    bone: float

    @classmethod
    def of(cls, values: np.ndarray, offset: int) -> "_Shares":
        sample = sample_of(values, 128).astype(np.float32) - offset
        if sample.min() < PADDING_BELOW:
            sample = sample[sample > sample.min()]
        under = [np.count_nonzero(sample < edge) for edge in (PADDING_BELOW, -600, -200, 200, 400)]
        return cls(*np.diff([0, *under, sample.size]) / max(sample.size, 1))

    def are_of_a_slice(self) -> bool:
        return bool(self.below_air < 0.02 and self.air > 0.05 and self.water > max(0.1, self.gap) and self.bone < 0.15)


def looks_like_hounsfield(values: np.ndarray) -> bool:
    """Whether bare numbers have the histogram of a CT slice: peaks at air and at water, little bone, nothing below."""
    return values.dtype.kind in "if" and _Shares.of(values, 0).are_of_a_slice()


def hidden_offset(values: np.ndarray, is_scan: bool = False) -> int:
    """
    What was added to Hounsfield units to give these numbers; 0 if they are not such a sum.

    A radiograph's numbers may have the same range. So there must be some bone, and the peaks must stand well clear,
    the more so if nothing else says that the image is a scan's.
    """
    for offset in OFFSETS if values.itemsize > 1 else ():
        shares = _Shares.of(values, offset)
        has_clear_peaks = min(shares.air, shares.water) > (2 if is_scan else 6) * shares.gap
        if shares.are_of_a_slice() and has_clear_peaks and shares.dense > 0:
            return offset
    return 0


def without_padding(units: np.ndarray) -> np.ndarray:
    return np.where(units < PADDING_BELOW, AIR, units) if units.min() < PADDING_BELOW else units


def _windowed(units: np.ndarray) -> np.ndarray:
    share = (without_padding(units.astype(np.float32, copy=False)) - LUNG_LEVEL) / LUNG_WIDTH + 0.5
    return np.rint(np.clip(share, 0, 1) * 255).astype(np.uint8)


@cache
def _window_table() -> np.ndarray:
    return _windowed(np.arange(2**16, dtype=np.uint16).view(np.int16))


def lung_window(units: np.ndarray) -> np.ndarray:
    """Eight-bit grey levels, as in the figures that the model is trained on."""
    return look_up(_window_table(), units) if units.dtype == np.int16 and units.ndim == 2 else _windowed(units)


def from_lung_window(grey: np.ndarray) -> np.ndarray:
    """The units of a slice that was stored as grey levels, if its window was a lung window."""
    share = (grey.astype(np.float32) - grey.min()) / (float(grey.max()) - float(grey.min()) or 1)
    return (share - 0.5) * LUNG_WIDTH + LUNG_LEVEL
