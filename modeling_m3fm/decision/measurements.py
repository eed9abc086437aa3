"""What is measured on the outlines: the heart's width, a lesion's diameter, and the share of lung involved."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import pdist

from ..observations import HeartWidth
from .places import Place, box_round
from .study_scores import StudyScores

FINER = 4  # outlines are interpolated to a grid this many times finer
PLAUSIBLE_RATIOS = 0.25, 0.8


class Lesion(NamedTuple):
    """A lesion on the slice where it is widest. `diameter_mm` needs a pixel spacing."""

    view: int
    mask: np.ndarray
    diameter_mm: float | None


def _parts(logits: np.ndarray) -> np.ndarray:
    """An outline on the finer grid, with a number for each of its separate parts."""
    return ndimage.label(ndimage.zoom(logits, FINER, order=1, mode="nearest", grid_mode=True) > 0)[0]


def _main_parts(logits: np.ndarray, least: float) -> np.ndarray:
    """An outline without the parts that have less than `least` of the largest one's area."""
    parts = _parts(logits)
    areas = np.bincount(parts.ravel())
    areas[0] = 0
    return (areas >= max(least * areas.max(), 1))[parts]


def heart_width(study: StudyScores, any_view: bool = False) -> HeartWidth | None:
    """On the PA film where the ratio is largest. An AP film magnifies the heart, so it is not measured."""
    tagged = study.info("ap")
    widths = []
    for view in np.flatnonzero(np.where(np.isnan(tagged), study.trait("ap_view") <= 0, tagged == 0) | any_view):
        heart = box_round(_main_parts(study.outlines["heart"][view], least=1))
        chest = box_round(_main_parts(study.outlines["lung"][view], least=0.1))
        # With one lung opaque, the other alone would pass for the chest.
        if heart and chest and chest[0] < heart[0] and heart[0] + heart[2] < chest[0] + chest[2] + 0.02:
            widths.append(HeartWidth(int(view), heart, chest, round(heart[2] / chest[2], 2)))
    plausible = [width for width in widths if PLAUSIBLE_RATIOS[0] <= width.ratio <= PLAUSIBLE_RATIOS[1]]
    return max(plausible, key=lambda width: width.ratio, default=None)


def lung_involvement(study: StudyScores) -> float:
    """The share of the lungs that lesions fill, over all slices."""
    lesions, lungs = study.outlines["lesion"] > 0, study.outlines["lung"] > 0
    return round(float(lesions.sum() / max((lungs | lesions).sum(), 1)), 3)


def longest_diameter(mask: np.ndarray, height: float = 1.0, width: float = 1.0) -> float:
    """In the unit in which the image's `height` and `width` are given."""
    edge = np.argwhere(mask & ~ndimage.binary_erosion(mask)) * [height, width] / mask.shape
    return float(pdist(edge).max(initial=0) + (height + width) / 2 / len(mask))


def lesion_at(study: StudyScores, place: Place) -> Lesion | None:
    """The outlined lesion under a finding's place, followed through the neighbouring slices that it touches."""

    def part_under(view: int, weights: np.ndarray) -> np.ndarray | None:
        parts = _parts(study.outlines["lesion"][view])
        overlaps = np.bincount(parts.ravel(), weights.ravel())[1:]
        return parts == overlaps.argmax() + 1 if overlaps.any() else None

    scale = FINER * study.outlines["lesion"].shape[-1] // len(place.weights)
    if (first := part_under(place.view, np.kron(place.weights, np.ones((scale, scale))))) is None:
        return None
    masks = {place.view: first}
    for step in (-1, 1) if study.run_length > 1 else ():
        view = place.view + step
        while 0 <= view < study.count and (mask := part_under(view, masks[view - step])) is not None:
            masks[view], view = mask, view + step
    # The outline of any one slice may spill over, so the slice is chosen by the areas of three.
    views = sorted(masks)
    areas = ndimage.median_filter([masks[view].sum() for view in views], 3, mode="nearest")
    widest = min(views, key=lambda view: abs(masks[view].sum() - areas.max()))
    sides = study.info("height_mm")[widest], study.info("width_mm")[widest]
    if study.images.corrections is not None and study.images.corrections[widest, 0] % 2:
        sides = sides[::-1]
    return Lesion(widest, masks[widest], longest_diameter(masks[widest], *sides) if np.isfinite(sides).all() else None)
