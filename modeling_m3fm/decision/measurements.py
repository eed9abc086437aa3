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
STEADY = 1.15  # a heart is measured if a generous outline is less than this many times as wide as a strict one
SOLID_FROM = 165  # a grey level of 255: in a lung window, between lung and soft tissue
EDGE_LOGITS = -1.5, -0.5, 0.5  # a generous outline, the one that is measured, and a strict one
SHARP = 1.4  # an edge is sure if the generous outline is less than this many times as long as the strict one


class Lesion(NamedTuple):
    """A lesion on the slice where it is widest. `diameter_mm` needs a sure edge, and a pixel spacing."""

    view: int
    mask: np.ndarray
    has_sure_edge: bool
    diameter_mm: float | None


def _main_parts(logits: np.ndarray, least: float) -> np.ndarray:
    """An outline without the parts that have less than `least` of the largest one's area."""
    parts = ndimage.label(_resized(logits, FINER * len(logits)) > 0)[0]
    areas = np.bincount(parts.ravel())
    areas[0] = 0
    return (areas >= max(least * areas.max(), 1))[parts]


def heart_width(study: StudyScores, any_view: bool = False) -> HeartWidth | None:
    """On the PA film where the ratio is largest. An AP film magnifies the heart, so it is not measured."""
    tagged = study.info("ap")
    widths = []
    for view in np.flatnonzero(np.where(np.isnan(tagged), study.trait("ap_view") <= 0, tagged == 0) | any_view):
        generous, heart, strict = (box_round(_main_parts(study.outlines["heart"][view] + by, 1)) for by in (1, 0, -1))
        if not (generous and strict and generous[2] < STEADY * strict[2]):
            continue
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


def _resized(values: np.ndarray, side: int, order: int = 1) -> np.ndarray:
    return ndimage.zoom(values, side / len(values), order=order, mode="nearest", grid_mode=True)


def _part_under(mask: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    parts = ndimage.label(mask)[0]
    overlaps = np.bincount(parts.ravel(), weights.ravel())[1:]
    return parts == overlaps.argmax() + 1 if overlaps.any() else None


def _widest_slice(study: StudyScores, place: Place) -> tuple[int, np.ndarray] | None:
    """The outline under a place, followed through the neighbouring slices that it touches."""
    lesions = study.outlines["lesion"] > EDGE_LOGITS[1]
    if (first := _part_under(lesions[place.view], _resized(place.weights, lesions.shape[-1], order=0))) is None:
        return None
    masks = {place.view: first}
    for step in (-1, 1) if study.run_length > 1 else ():
        view = place.view + step
        while 0 <= view < study.count and (mask := _part_under(lesions[view], masks[view - step])) is not None:
            masks[view], view = mask, view + step
    # The outline of any one slice may spill over, so the slice is chosen by the areas of three.
    views = sorted(masks)
    areas = ndimage.median_filter([masks[view].sum() for view in views], 3, mode="nearest")
    widest = min(views, key=lambda view: abs(masks[view].sum() - areas.max()))
    return widest, masks[widest]


def lesion_at(study: StudyScores, place: Place) -> Lesion | None:
    """The solid lesion under a finding's place. The outline says where it is, and the pixels where it ends."""
    if study.images.pixels is None or not (found := _widest_slice(study, place)):
        return None
    view, rough = found
    solid = study.images.pixels[view].cpu().numpy() >= SOLID_FROM
    logits, rough = _resized(study.outlines["lesion"][view], len(solid)), _resized(rough, len(solid), order=0)
    # Opening parts it from the vessels that touch it.
    generous, mask, strict = (_part_under(ndimage.binary_opening(solid & (logits > at)), rough) for at in EDGE_LOGITS)
    if generous is None or mask is None or strict is None:
        return Lesion(view, rough, False, None)
    sure = longest_diameter(generous) < SHARP * longest_diameter(strict)
    sides = study.info("height_mm")[view], study.info("width_mm")[view]
    if study.images.corrections is not None and study.images.corrections[view, 0] % 2:
        sides = sides[::-1]
    return Lesion(view, mask, sure, longest_diameter(mask, *sides) if sure and np.isfinite(sides).all() else None)
