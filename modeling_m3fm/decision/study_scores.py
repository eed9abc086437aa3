"""Pool the scores of a study's images. No finding is averaged away."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..configuration_m3fm import M3FMConfig
from ..errors import NOT_A_CHEST, REFUSALS
from ..heads import OUTLINES, TRAITS
from ..model_outputs import M3FMReading
from ..processing.io.info import INFO_COLUMNS

LEAST_READABLE_SHARE = 1 / 3
FEWEST_SLICES = 8  # without positions, fewer are taken for chosen slices, which need not be neighbours
SURE_SHADOW = 0.5  # a logit
RUN_MM = 5  # a lesion must show on neighbouring slices that span this much
RUN_WITHOUT_POSITIONS, LONGEST_RUN, WIDEST_STEP_MM = 3, 7, 8


def usable_views(images: M3FMReading, config: M3FMConfig) -> np.ndarray:
    """
    The indices of the images to read: those of the commonest modality. Empty if too few can be read.

    In a series, most slices vouch for the rest. One that looks partial may be just the slice that a tumour fills.
    """
    modality, refusal = images.modality.cpu().numpy(), images.refusal.cpu().numpy()
    if (refusal == 0).sum() < LEAST_READABLE_SHARE * len(refusal):
        return np.arange(0)
    commonest = np.bincount(modality[refusal == 0]).argmax()
    in_series = config.modalities[commonest] == "ct" and len(refusal) >= FEWEST_SLICES
    readable = refusal != REFUSALS.index(NOT_A_CHEST) if in_series else refusal == 0
    return np.flatnonzero(readable & (modality == commonest))


@dataclass
class StudyScores:
    """
    The usable images of one study, on the CPU. A *run* is one film, or as many neighbouring slices as must show a
    lesion together.
    """

    images: M3FMReading
    config: M3FMConfig

    def __post_init__(self) -> None:
        self.modality: str = self.config.modalities[int(self.images.modality[0])]
        self.names = self.config.finding_names
        self.count = len(self.images.modality)

    def array(self, key: str) -> np.ndarray:
        return self.images[key].detach().float().cpu().numpy()

    def info(self, name: str) -> np.ndarray:
        """A column of `image_info`, with NaN for unknown."""
        return self.array("info")[:, INFO_COLUMNS.index(name)]

    def trait(self, name: str) -> np.ndarray:
        """How far each image's logit of a trait is past its limit."""
        return self.array("traits")[:, TRAITS.index(name)] - self.config.trait_limits.get(name, 0.0)

    @cached_property
    def outlines(self) -> dict[str, np.ndarray]:
        """Logits, by name: (images, side, side). Empty for a model that outlines nothing."""
        drawn = self.images.outlines is not None
        return dict(zip(OUTLINES, self.array("outlines").swapaxes(0, 1), strict=True)) if drawn else {}

    @cached_property
    def step_mm(self) -> float | None:
        steps = np.abs(np.diff(self.info("position_mm")))
        return float(np.median(steps)) if len(steps) and np.isfinite(steps).all() and np.median(steps) > 0 else None

    @cached_property
    def run_length(self) -> int:
        if self.modality != "ct":
            return 1
        if self.step_mm is None:
            return RUN_WITHOUT_POSITIONS if self.count >= FEWEST_SLICES else 1
        if self.step_mm > WIDEST_STEP_MM:
            return 1
        return min(round(RUN_MM / self.step_mm) + 1, LONGEST_RUN, self.count)

    @cached_property
    def maps(self) -> np.ndarray:
        """
        (runs, findings, side, side): at each place, the logit of the run's weakest slice. So a lesion must show on
        neighbouring slices, in the same place. A long scan has more chances of a false alarm, and pays for them.
        """
        weakest = sliding_window_view(self.array("maps"), self.run_length, axis=0).min(-1)
        if self.run_length == 1:
            return weakest
        lowered = weakest - self.config.series_penalty * math.log(self.count / self.run_length)
        if "opacity" in self.names:  # in a run whose shadow stands even so, its name is no false alarm
            names = np.isin(self.names, self.config.implied_by.get("opacity", []))[:, None, None]
            sure = lowered[:, [self.names.index("opacity")]].max((2, 3), keepdims=True) > SURE_SHADOW
            return np.where(names & sure, weakest, lowered)
        return lowered

    @cached_property
    def logits(self) -> np.ndarray:
        """Each finding is scored by the run that shows it best."""
        return self.maps.max((0, 2, 3))

    @cached_property
    def probabilities(self) -> dict[str, float]:
        chances = dict(zip(self.names, as_probabilities(self.logits).tolist(), strict=True))
        return {name: chances[name] for name in self.config.findings[self.modality]}

    def middle_of(self, run: int) -> int:
        return run + self.run_length // 2


def as_probabilities(logits: np.ndarray) -> np.ndarray:
    """Rounded as records show them, so that a threshold compares with the number that the user sees."""
    return np.exp(-np.logaddexp(0, -logits.astype(float))).round(5)
