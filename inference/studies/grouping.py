"""Turn the files of one patient's study into what gives one report: its radiographs, or one CT series."""

import hashlib
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from ...processing.io.limits import MAX_FRAMES, NOT_A_CHEST, NOT_FRONTAL
from .headers import Header
from .loading import Part, failed_study, make_study, name_some
from .study import Study

WHOLE_CHEST_MM = 150
GAP = 1.75  # a step this many times the usual one means that slices are missing


def study_key(header: Header) -> tuple[object, ...]:
    """Files share a report only if they agree on the patient, on the study, and on being CT or not."""
    if header.study:
        return header.patient, header.study, header.is_ct
    if header.is_ct and header.series:
        return header.patient, header.series, True
    return (header.path,)


def _without_copies(headers: Sequence[Header]) -> list[Header]:
    """Bytes decide, as some anonymisers give different images one UID."""
    counts = Counter(header.instance for header in headers)
    unique: dict[object, Header] = {}
    for header in headers:
        key: object = header.path
        if counts[header.instance] > 1 and not header.error:
            with Path(header.path).open("rb") as file:
                key = hashlib.file_digest(file, "sha256").digest()
        unique.setdefault(key, header)
    return list(unique.values())


def _heights(series: Sequence[Header]) -> list[float]:
    return sorted(height for header in series for height in header.heights if height is not None)


def _extent(series: Sequence[Header]) -> float:
    heights = _heights(series)
    return heights[-1] - heights[0] if heights else 0.0


def _choose_series(headers: Sequence[Header], warnings: list[str]) -> list[Header]:
    """Prefer a series that covers the chest, of plain slices, named for the chest, with a lung kernel, and long."""
    by_series = defaultdict(list)
    for header in headers:
        by_series[header.series, header.shape].append(header)
    candidates = list(by_series.values())
    if len(candidates) > 1 and all(len(series) == 1 and len(series[0].parts) == 1 for series in candidates):
        return list(headers)  # key images, or an export that gave each slice a series of its own
    enough = min(WHOLE_CHEST_MM, 0.8 * max(map(_extent, candidates)))

    def merit(series: list[Header]) -> tuple[bool, bool, bool, bool, int]:
        first, slices = series[0], sum(len(header.parts) for header in series)
        return _extent(series) >= enough, not first.is_projection, first.is_chest, first.has_lung_kernel, slices

    chosen = max(candidates, key=merit)
    if others := [series[0].path for series in candidates if series is not chosen]:
        warnings.append(
            f"The study has {len(candidates)} axial CT series. Read the one that holds {chosen[0].path}; "
            f"left out those that hold {name_some(others)}."
        )
    return chosen


def _order_slices(series: Sequence[Header], warnings: list[str]) -> list[Part]:
    """From head to feet."""
    numbered = sorted(series, key=lambda header: header.number)
    parts = [part for header in numbered for part in header.parts]
    known = [height for header in numbered for height in header.heights if height is not None]
    if len(known) < len(parts):
        if len(parts) > 1:
            warnings.append("Some slices state no position, so they are in the order of their numbers.")
        return parts
    places = sorted({round(height, 2) for height in known})
    if repeats := len(parts) - len(places):
        warnings.append(f"{repeats} of {len(parts)} slices repeat the position of another; all were read.")
    steps = [upper - lower for lower, upper in pairwise(places)]
    if steps and max(steps) > GAP * (usual := statistics.median_low(steps)):
        warnings.append(f"Slices may be missing: most are {usual:.3g} mm apart, but one gap is {max(steps):.3g} mm.")
    return [part for _, part in sorted(zip(known, parts, strict=True), key=lambda pair: -pair[0])]


def _unread(headers: Sequence[Header]) -> list[str]:
    """A warning for each reason that files are not read."""
    skipped = defaultdict(list)
    for header in headers:
        if header.error == NOT_FRONTAL:
            skipped["Lateral views are not scored, as the model is validated on frontal ones only"].append(header.path)
        elif header.ancillary:
            skipped[f"Skipped {header.ancillary}"].append(header.path)
        elif header.error:
            ruled_out = header.error.startswith(NOT_A_CHEST)
            skipped[f"{'Skipped' if ruled_out else 'Incomplete: could not read'} ({header.error})"].append(header.path)
    return [f"{reason}: {name_some(paths)}." for reason, paths in skipped.items()]


def assemble(name: str, headers: Sequence[Header], warnings: list[str]) -> Study:
    """One study of files that belong together. Each file that is not read is accounted for in its warnings."""
    frontal = [
        replace(header, error=header.error or NOT_FRONTAL) if header.is_lateral else header for header in headers
    ]
    study = _study_of(name, frontal, [*warnings])
    if any(header.error == NOT_FRONTAL for header in frontal):
        study.with_laterals = _study_of(name, headers, [*warnings])
    return study


def _study_of(name: str, headers: Sequence[Header], warnings: list[str]) -> Study:
    unique = _without_copies(headers) if len(headers) > 1 else headers
    readable = [header for header in unique if not header.error]
    if not readable:
        fault = next((header for header in unique if not header.ancillary), unique[0])
        error = str(fault.error) if fault.path == name else f"{fault.error} ({fault.path})"
        return failed_study(name, [header.path for header in headers], error)

    if copies := len(headers) - len(unique):
        warnings.append(f"Skipped exact copies of other files: {copies}.")
    warnings += _unread(unique)

    if all(header.is_ct for header in readable):
        parts = _order_slices(_choose_series(readable, warnings), warnings)
        is_volume = len(parts) > 1
    else:
        parts = [part for header in readable for part in header.parts]
        is_volume = any(len(header.parts) > 1 and not header.is_dicom for header in readable)
    files = list(dict.fromkeys([part.path for part in parts] + [h.path for h in unique if h.error == NOT_FRONTAL]))
    if len(parts) > MAX_FRAMES:
        return failed_study(name, files, f"too large: over the limit of {MAX_FRAMES:,} images a study ({len(parts)})")
    return make_study(name, files, parts, is_volume, warnings)
