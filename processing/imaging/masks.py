"""Morphology on small boolean masks, in numpy alone, so that a saved checkpoint needs nothing more to read a PNG."""

import numpy as np


def dilate(mask: np.ndarray, radius: int) -> np.ndarray:
    for _ in range(radius):
        padded = np.pad(mask, 1)
        rows = padded[:-2] | padded[1:-1] | padded[2:]
        mask = rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]
    return mask


def erode(mask: np.ndarray, radius: int) -> np.ndarray:
    return ~dilate(~mask, radius)


def drop_thin(mask: np.ndarray, radius: int) -> np.ndarray:
    """The parts of the mask that are more than twice `radius` thick."""
    return dilate(erode(mask, radius), radius)


def connected(seeds: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The parts of the mask that hold a seed. Seeds spread along whole runs, by rows and by columns in turn."""
    runs = [np.cumsum(np.pad(~m, ((0, 0), (1, 0)), constant_values=True)).reshape(len(m), -1) for m in (mask, mask.T)]
    reached, count = seeds & mask, -1
    while count < (count := int(reached.sum())):
        for run in (runs[0][:, 1:], runs[1][:, 1:].T):
            seeded = np.zeros(run[-1, -1] + 1, dtype=bool)
            seeded[run[reached]] = True
            reached = seeded[run] & mask
    return reached


def between(mask: np.ndarray) -> np.ndarray:
    """What has the mask on both sides, along its row or its column."""
    spans = [
        np.logical_or.accumulate(mask, axis) & np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis)
        for axis in (0, 1)
    ]
    return spans[0] | spans[1]
