"""Choose the CT series that shows the lungs, and put its slices in order."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...processing.imaging.anatomy import lung_shares
from ...processing.imaging.hounsfield import from_lung_window
from ...processing.messages import Message
from .headers import Header
from .loading import Part, Reader, name_some

Series = Sequence[Header]

PROBES = 16  # slices of each series are decoded to measure its lung
AS_MUCH_LUNG = 0.7  # of the most that any series shows; the measure is too coarse to rank those above it
USUAL_FIELD_MM, USUAL_STEP_MM = 350, 5  # for a series whose tags give no size or no positions
GAP = 1.75  # a step this many times the usual one means that slices are missing

SEVERAL_SERIES = Message(
    "The study has {0} axial CT series. Read the one that best shows the lungs, and left out the others: {1}.",
    "该检查有 {0} 个轴位 CT 序列。已读取显示肺部最完整的序列，其余未读取：{1}。",
)
UNREAD_SERIES = Message("Incomplete: a series could not be decoded: {0}.", "检查不完整：有序列无法解码：{0}。")
NO_POSITIONS = Message(
    "Some slices state no position, so they are in the order of their numbers.", "部分层面缺少位置信息，已按编号排序。"
)
REPEATS = Message(
    "{0} of {1} slices repeat the position of another; all were read.",
    "{1} 层中有 {0} 层与其他层面位置重复，均已读取。",
)
MISSING_SLICES = Message(
    "Slices may be missing: most are {0:.3g} mm apart, but one gap is {1:.3g} mm.",
    "可能缺少层面：多数层间距为 {0:.3g} mm，但有一处为 {1:.3g} mm。",
)


class _Survey(NamedTuple):
    lung_mm3: float
    is_hounsfield: bool


def split_series(headers: Sequence[Header]) -> list[Series]:
    by_series = defaultdict(list)
    for header in headers:
        by_series[header.series, header.shape].append(header)
    found: list[Series] = list(by_series.values())
    if all(len(series) == 1 and len(series[0].parts) == 1 for series in found):
        return [headers]  # key images, or an export that gave each slice a series of its own
    return found


def _places(series: Series) -> list[float]:
    return sorted({round(height, 2) for header in series for height in header.heights if height is not None})


def _steps(series: Series) -> list[float]:
    return [upper - lower for lower, upper in pairwise(_places(series))]


def _survey(series: Series) -> _Survey | None:
    """From a few slices, evenly spread. None if none can be read."""
    parts, steps = order_slices(series, []), _steps(series)
    count = min(PROBES, len(parts))
    areas, is_hounsfield = [], False
    with Reader(parts, lambda _: None) as reader:
        for frame in filter(None, (reader.frame(int((probe + 0.5) * len(parts) / count)) for probe in range(count))):
            is_hounsfield |= frame.is_hounsfield
            share = lung_shares(frame.values if frame.is_hounsfield else from_lung_window(frame.values)).of_slice
            areas.append(share * (frame.info.width_mm or USUAL_FIELD_MM) * (frame.info.height_mm or USUAL_FIELD_MM))
    length = (
        (len(steps) + 1) * statistics.median_low(steps) if steps else min(len(parts) * USUAL_STEP_MM, USUAL_FIELD_MM)
    )
    return _Survey(float(np.mean(areas)) * length, is_hounsfield) if areas else None


def choose_series(candidates: Sequence[Series], warnings: list[str]) -> Series:
    """The series whose pixels show the most lung. Tags only choose among those that show about as much."""
    surveys = [_survey(series) for series in candidates]
    if unread := [series[0].path for series, survey in zip(candidates, surveys, strict=True) if survey is None]:
        warnings.append(UNREAD_SERIES.format(name_some(unread)))
    surveyed = [(series, survey or _Survey(-1, False)) for series, survey in zip(candidates, surveys, strict=True)]

    def lung(series: Series, survey: _Survey) -> float:
        """A projection of the least values shows more air than there is."""
        return survey.lung_mm3 / 2 if series[0].is_projection else survey.lung_mm3

    enough = AS_MUCH_LUNG * max(lung(*pair) for pair in surveyed)

    def merit(pair: tuple[Series, _Survey]) -> tuple[int, ...]:
        series, survey = pair
        first, slices = series[0], sum(len(header.parts) for header in series)
        is_plain = survey.is_hounsfield, not first.is_projection, not first.is_secondary
        return lung(series, survey) >= enough, *is_plain, first.has_lung_kernel, first.is_chest, slices

    chosen = max(surveyed, key=merit)[0]
    others = [series[0].path for series in candidates if series is not chosen]
    warnings.append(SEVERAL_SERIES.format(len(candidates), name_some(others)))
    return chosen


def order_slices(series: Series, warnings: list[str]) -> list[Part]:
    """From head to feet."""
    numbered = sorted(series, key=lambda header: header.number)
    parts = [part for header in numbered for part in header.parts]
    known = [height for header in numbered for height in header.heights if height is not None]
    if len(known) < len(parts):
        if len(parts) > 1:
            warnings.append(NO_POSITIONS)
        return parts
    steps = _steps(series)
    if repeats := len(parts) - len(steps) - 1:
        warnings.append(REPEATS.format(repeats, len(parts)))
    if steps and max(steps) > GAP * (usual := statistics.median_low(steps)):
        warnings.append(MISSING_SLICES.format(usual, max(steps)))
    return [part for _, part in sorted(zip(known, parts, strict=True), key=lambda pair: -pair[0])]
