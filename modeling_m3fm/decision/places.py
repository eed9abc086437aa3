"""Where a finding's map lies in the outlined lungs: its side, its zone and its box."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..observations import ZONES, Box
from .study_scores import StudyScores

MIDLINE_RANGE = 0.42, 0.58  # a lung that disease has filled is not outlined, and must not drag the midline with it
LIT = 0.15  # the share of its peak from which a patch's attention counts as the finding
IN_ONE_ZONE = 0.6  # the share of a finding that must lie in a zone, for the zone to be named
TAPERED = 0.35  # a scan shows a whole lung if both ends have less than this share of the widest slice's lung


class Place(NamedTuple):
    """
    Args:
        side: The patient's `left` or `right`, or None for the whole image.
        logit: The finding's, on that side.
        view: The index of the image, among the study's usable ones.
        weights: (side, side), how much of the finding lies on each patch. They sum to 1.
    """

    side: str | None
    logit: float
    view: int
    weights: np.ndarray

    def centre(self) -> np.ndarray:
        """y and x, as shares of the image."""
        return (np.array(ndimage.center_of_mass(self.weights)) + 0.5) / len(self.weights)


def extent(mask: np.ndarray, axis: int) -> tuple[float, float] | None:
    """Where a mask starts and ends along an axis, as shares."""
    filled = np.flatnonzero(mask.any(1 - axis))
    return (int(filled[0]) / mask.shape[axis], int(filled[-1] + 1) / mask.shape[axis]) if len(filled) else None


def box_round(mask: np.ndarray) -> Box | None:
    down, across = extent(mask, 0), extent(mask, 1)
    return (across[0], down[0], across[1] - across[0], down[1] - down[0]) if down and across else None


def turned(box: Box, turns: int) -> Box:
    """Where a box lies once its image is turned so many quarters anticlockwise."""
    for _ in range(turns):
        box = box[1], 1 - box[0] - box[2], box[3], box[2]
    return box


def midline(study: StudyScores) -> float:
    span = extent(study.outlines["lung"].max(0) > 0, 1) if study.outlines else None
    return float(np.clip(np.mean(span), *MIDLINE_RANGE)) if span else 0.5


def _half(side: str | None, middle: float, cells: int, margin: float = 0.0) -> np.ndarray:
    """Which of a row of cells lie on a side. The patient's left is the image's right."""
    offsets = (np.arange(cells) + 0.5) / cells - middle
    return {"left": offsets > margin, "right": offsets < -margin, None: np.ones(cells, bool)}[side]


def strongest_place(study: StudyScores, finding: str, side: str | None) -> Place:
    """Where on one side, or anywhere, the study best shows a finding."""
    column, middle = study.names.index(finding), midline(study)
    maps, cells = study.maps[:, column], study.maps.shape[-1]
    # A patch's logit is pooled over its neighbours, so the patches beside the midline would speak for both sides.
    maps = np.where(_half(side, middle, cells, margin=min(1 / cells, 0.15)), maps, -np.inf)
    run, y, x = np.unravel_index(maps.argmax(), maps.shape)
    view = study.middle_of(int(run))
    attention = study.images.attention[view, column].detach().float().cpu().numpy() * _half(side, middle, cells)
    near = np.zeros_like(attention, bool)
    near[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2] = True
    parts = ndimage.label(attention >= LIT * attention[near].max(), np.ones((3, 3)))[0]
    weights = (attention + 1e-12) * (parts == parts[near][attention[near].argmax()])
    return Place(side, float(maps[run, y, x]), view, weights / weights.sum())


def zone(study: StudyScores, place: Place) -> str | None:
    """The third of the lungs' height that holds most of the finding. None if none does, or the height is unknown."""
    if not study.outlines:
        return None
    heights = _heights_in_scan(study, place) if study.modality == "ct" else _heights_on_film(study, place)
    if heights is None:
        return None
    shares = np.bincount((3 * heights[0]).astype(int).clip(0, 2), heights[1], minlength=3) / heights[1].sum()
    return ZONES[shares.argmax()] if shares.max() >= IN_ONE_ZONE else None


def _heights_on_film(study: StudyScores, place: Place) -> tuple[np.ndarray, np.ndarray] | None:
    """Each row of patches as a share of the way from apex to base, and its weight."""
    span = extent(study.outlines["lung"][place.view] > 0, 0)
    rows = (np.arange(len(place.weights)) + 0.5) / len(place.weights)
    return ((rows - span[0]) / (span[1] - span[0]), place.weights.sum(1)) if span else None


def _heights_in_scan(study: StudyScores, place: Place) -> tuple[np.ndarray, np.ndarray] | None:
    """Each slice as a share of the way from apex to base, and how much lesion it has on that side."""
    positions, lungs, lesions = study.info("position_mm"), study.outlines["lung"] > 0, study.outlines["lesion"] > 0
    areas = (lungs | lesions).sum((1, 2))
    if study.step_mm is None or max(areas[0], areas[-1]) > TAPERED * areas.max():
        return None
    weights = (lesions * _half(place.side, midline(study), lesions.shape[-1])).sum((1, 2))
    apex, base = positions[areas > 0].min(), positions[areas > 0].max()
    return ((positions - apex) / (base - apex), weights) if weights[place.view] and base > apex else None
