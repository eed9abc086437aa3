"""The bootstrap over patients.

Every figure is a vector of *draws*: its value on the data, then on each resample. All systems share one
`Resampler`, so a paired difference is a subtraction, and a mean over seeds is a mean of vectors.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

MIN_PATIENTS = 5  # with fewer there are too few distinct resamples for a 95% interval
MIN_RESAMPLES, MAX_RESAMPLES = 100, 20_000
BLOCK = 1 << 21  # weights held as floats at one time

Key = tuple[str, ...]
Figures = dict[Key, np.ndarray]


@dataclass
class Tally:
    """Statistics that add up over studies, and the function that turns their totals into figures."""

    rows: np.ndarray  # [n] the studies' places
    stats: np.ndarray  # [n, K]
    reduce: Callable[[np.ndarray], Figures]  # takes [draws, K]


class Resampler:
    """Draws patients with replacement. A study whose patient is `None` counts as a patient of its own."""

    def __init__(self, patients: Sequence[Hashable | None], resamples: int = 1000, seed: int = 0) -> None:
        check_resampling(resamples, seed)
        ids: dict[Hashable, int] = {}
        self.patient = np.array([ids.setdefault(object() if p is None else p, len(ids)) for p in patients], dtype=int)
        self.size = len(ids)
        rng = np.random.default_rng(seed)
        self.counts = np.ones((1 + resamples, self.size), dtype=np.uint8)
        for draw in self.counts[1:]:
            draw[:] = np.bincount(rng.integers(self.size, size=self.size), minlength=self.size)

    def headcount(self, within: np.ndarray) -> dict[str, int]:
        return {"studies": int(within.sum()), "patients": len(np.unique(self.patient[within]))}

    def weights(self, patients: np.ndarray) -> Iterator[np.ndarray]:
        """How often each of these patients is drawn, as blocks of [draws, len(patients)]. NaN if they are too few."""
        enough = len(np.unique(patients)) >= MIN_PATIENTS
        step = max(1, BLOCK // max(1, len(patients)))
        for start in range(0, len(self.counts), step):
            block = self.counts[start : start + step].take(patients, axis=1).astype(float)
            if not enough:
                block[0 if start else 1 :] = np.nan
            yield block

    def totals(self, rows: np.ndarray, stats: np.ndarray) -> np.ndarray:
        """The sum of `stats` [n, K] in each draw: [draws, K]."""
        patients, place = np.unique(self.patient[rows], return_inverse=True)
        member = sparse.csr_array((np.ones(len(rows)), (place, np.arange(len(rows)))), (len(patients), len(rows)))
        by_patient = member @ stats
        return np.concatenate([block @ by_patient for block in self.weights(patients)])

    def figures(self, tally: Tally, within: np.ndarray | None = None) -> Figures:
        """The tally's figures on all its studies, or on those that the mask `within` keeps."""
        keep = np.ones(len(tally.rows), dtype=bool) if within is None else within[tally.rows]
        return tally.reduce(self.totals(tally.rows[keep], tally.stats[keep])) if keep.any() else {}


def check_resampling(resamples: int, seed: int) -> None:
    if resamples and not MIN_RESAMPLES <= resamples <= MAX_RESAMPLES:
        raise ValueError(f"resamples must be 0, or between {MIN_RESAMPLES} and {MAX_RESAMPLES}, not {resamples}")
    if seed < 0:
        raise ValueError(f"the seed must not be negative, as {seed} is")


def share_tally(name: str, rows: np.ndarray, values: Sequence[float] | np.ndarray) -> Tally:
    """The mean of one value a study."""
    return Tally(rows, np.column_stack([values, np.ones(len(rows))]), lambda total: {(name,): ratio(*total.T)})


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom`, and NaN where there is nothing to divide by."""
    return top / np.where(bottom == 0, np.nan, bottom)


def defined_mean(values: np.ndarray) -> np.ndarray:
    """The mean over the last axis of the values that are not NaN."""
    return ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def under(prefix: Key, figures: Figures) -> Figures:
    return {prefix + key: draws for key, draws in figures.items()}


def number(value: float) -> float | None:
    """A figure as JSON holds it: `None` if it is undefined."""
    return None if np.isnan(value) else round(float(value), 6)


def interval(draws: np.ndarray, level: float = 95) -> list[float] | None:
    """The percentile interval over the resamples in which the figure is defined, if it is in most of them."""
    defined = draws[1:][~np.isnan(draws[1:])]
    if np.isnan(draws[0]) or 2 * len(defined) < len(draws):
        return None
    return [round(float(end), 6) for end in np.percentile(defined, [50 - level / 2, 50 + level / 2])]
