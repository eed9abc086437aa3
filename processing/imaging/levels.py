"""Arithmetic on pixel values that spares large images their floating-point copies."""

from collections.abc import Sequence

import numpy as np

SAMPLE_SIDE = 256
STRIP_PIXELS = 2**16  # large images go by strips of this size, which stay in the CPU's cache
FINE_RAMP = 1000  # levels; rounding the ends of such a window to whole ones changes no pixel by over 0.1%
INT16 = np.iinfo(np.int16)


def sample_of(values: np.ndarray, side: int = SAMPLE_SIDE) -> np.ndarray:
    """An even grid of the image's pixels, with at least `side` of them a side."""
    return values[:: max(1, values.shape[0] // side), :: max(1, values.shape[1] // side)]


def look_up(table: np.ndarray, values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`table[values]`, for a table of 65,536 entries. It goes by strips, as numpy widens each index to 8 bytes."""
    result = np.empty(values.shape, table.dtype) if out is None else out
    rows = max(1, STRIP_PIXELS // values.shape[1])
    for top in range(0, len(values), rows):
        table.take(values[top : top + rows].astype(np.uint16, copy=False), out=result[top : top + rows], mode="wrap")
    return result


def through_curve(values: np.ndarray, levels: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """
    Integers of up to 16 bits as grey levels, in some scale. `values` may be overwritten.

    `levels` run from the least of the values to the greatest, and `curve` has the brightness of each.
    """
    is_reusable = values.flags.writeable and values.itemsize == 2
    grey = values.view(np.uint16) if is_reusable else np.empty(values.shape, np.uint16)
    steps = np.diff(curve)
    ramp = np.flatnonzero(steps)
    if len(ramp) >= FINE_RAMP and np.allclose(steps[ramp[0] + 1 : ramp[-1]], slope := steps[ramp[1]], 0.01, 0):
        # A plain window needs no table, which would take half of a radiograph's reading time.
        low, high = (values.dtype.type(level) for level in (levels[ramp[0]], levels[ramp[-1] + 1]))
        clipped = np.clip(values, low, high, out=grey.view(values.dtype))
        minuend, subtrahend = (clipped, np.asarray(low)) if slope > 0 else (np.asarray(high), clipped)
        np.subtract(minuend, subtrahend, out=clipped)  # a signed difference may wrap, but `grey` has no sign
        return grey
    table = np.zeros(2**16, dtype=np.uint16)
    table[levels] = np.rint((curve - curve.min()) / (np.ptp(curve) or 1) * 65535)  # negative levels wrap, both times
    return look_up(table, values, grey)


def rescaled(values: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """`values * slope + intercept`: as 16-bit integers if that is exact, and else as floats."""
    is_shift = values.dtype.kind in "iu" and slope == 1 and intercept == int(intercept)
    if is_shift and INT16.min <= int(values.min()) + intercept and int(values.max()) + intercept <= INT16.max:
        shift = np.int64(intercept).astype(np.int16)  # either term may wrap around, but their sum does not
        return np.add(values, shift, dtype=np.int16, casting="unsafe")
    return values.astype(np.float32) * slope + intercept


def percentiles(values: np.ndarray, percents: Sequence[float]) -> list[float]:
    """As `np.percentile`, which takes several times as long as numpy's sort."""
    ordered, last = np.sort(values, axis=None), values.size - 1
    places = [divmod(percent / 100 * last, 1) for percent in percents]
    pairs = [(float(ordered[int(place)]), float(ordered[min(int(place) + 1, last)]), part) for place, part in places]
    return [below + (above - below) * part for below, above, part in pairs]
