"""Tell which files are one patient's study, and turn them into what gives one report: radiographs, or a CT series."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...errors import NOT_A_CHEST
from ...processing.io.archives import content_digest
from ...processing.io.limits import MAX_FRAMES, TOO_LARGE
from ...processing.messages import Message
from .headers import Header
from .loading import Part, failed_study, make_study, name_some
from .series import Series, choose_series, order_slices, split_series
from .study import Study

OTHER_VIEWS = Message(
    "Lateral and other views that are not frontal are not scored, as the model is not validated on them: {0}.",
    "侧位等非正位片未作评估，模型未在这些体位上验证：{0}。",
)
SKIPPED = Message("Skipped {0}: {1}.", "已跳过{0}：{1}。")
RULED_OUT = Message("Skipped ({0}): {1}.", "已跳过（{0}）：{1}。")
UNREADABLE = Message("Incomplete: could not read ({0}): {1}.", "检查不完整：无法读取（{0}）：{1}。")
COPIES = Message("Skipped exact copies of other files: {0}.", "已跳过 {0} 个完全重复的文件。")
IN_FILE = Message("{0} ({1})", "{0}（{1}）")


def study_key(header: Header) -> tuple[object, ...]:
    """Files share a report only if they agree on the patient, on the examination, and on being CT or not."""
    if header.study:
        return header.identity, header.study, header.is_ct
    if header.is_ct and header.series:
        return header.identity, header.series, True
    return (header.path,)


def _grouped(headers: Iterable[Header], key: Callable[[Header], Hashable]) -> list[list[Header]]:
    groups = defaultdict(list)
    for header in headers:
        groups[key(header)].append(header)
    return list(groups.values())


def split_if_in_doubt(group: list[Header]) -> list[list[Header]]:
    """
    Part the anonymous images of one `study_key` that may be of several people: some anonymisers give all one UID.

    Each frontal radiograph goes alone, and each CT series that no frame of reference ties to the others.
    """
    if len(group) == 1 or not group[0].identity.is_anonymous:
        return [group]
    copies = {first.path: others for first, *others in _copies(h for h in group if not (h.error or h.not_frontal))}
    read = [header for header in group if header.path in copies]
    folders = defaultdict(set)
    for header in read:
        folders[header.series, header.heights].add(Path(header.path).parent)
    is_scanned_twice = any(len(holding) > 1 for holding in folders.values())
    is_one_series = len(split_series(read)) == 1

    def source(header: Header) -> Hashable:
        if not header.is_ct:
            return header.path
        scan = header.frame_of_reference or ("" if is_one_series else header.series)
        return scan, Path(header.path).parent if is_scanned_twice else None

    parts = _grouped(read, source)
    if len(parts) < 2:
        return [group]
    for part in parts:
        part += [copy for header in part for copy in copies[header.path]]
    parts[0] += [header for header in group if header.ancillary]
    unplaced = [header for header in group if (header.error or header.not_frontal) and not header.ancillary]
    return parts + _grouped(unplaced, lambda header: header.series if header.is_ct else header.path)


def _copies(headers: Iterable[Header]) -> list[list[Header]]:
    """The files, grouped by their bytes: some anonymisers give different images one UID."""
    headers = list(headers)
    counts = Counter(header.instance for header in headers)

    def content(header: Header) -> Hashable:
        may_be_copy = counts[header.instance] > 1 and not header.error
        return (may_be_copy and content_digest(header.path)) or header.path

    return _grouped(headers, content)


def _unread(headers: Sequence[Header]) -> Iterable[str]:
    """A warning for each reason that files are not read."""
    faulty = [header for header in headers if header.error]
    for alike in _grouped(faulty, lambda header: header.error == header.not_frontal or header.error):
        first, names = alike[0], name_some([header.path for header in alike])
        if first.error == first.not_frontal:
            yield OTHER_VIEWS.format(names)
        elif first.ancillary:
            yield SKIPPED.format(first.ancillary, names)
        else:
            yield (RULED_OUT if str(first.error).startswith(NOT_A_CHEST) else UNREADABLE).format(first.error, names)


def assemble(name: str, headers: Sequence[Header], warnings: list[str]) -> Study:
    """One study of files that belong together. Each file that is not read is accounted for in its warnings."""
    frontal = [replace(h, error=h.error or h.not_frontal) if h.not_frontal else h for h in headers]
    study = _study_of(name, frontal, [*warnings])
    if any(header.not_frontal and not header.error for header in headers):
        study.with_laterals = _study_of(name, headers, [*warnings])
    return study


def _study_of(name: str, headers: Sequence[Header], warnings: list[str]) -> Study:
    unique = [first for first, *_ in _copies(headers)] if len(headers) > 1 else headers
    readable = [header for header in unique if not header.error]
    if not readable:
        fault = next((header for header in unique if not header.ancillary), unique[0])
        error = fault.error if fault.path == name else IN_FILE.format(fault.error, fault.path)
        return failed_study(name, [header.path for header in headers], error or "")

    if copies := len(headers) - len(unique):
        warnings.append(COPIES.format(copies))
    warnings += _unread(unique)

    if all(header.is_ct for header in readable):
        candidates = split_series(readable)
        if len(candidates) > 1:
            return _study_of_best(name, candidates, warnings)
        return _study_of_series(name, candidates[0], warnings)
    parts = [part for header in readable for part in header.parts]
    other_views = [header.path for header in unique if header.error and header.error == header.not_frontal]
    return _study_of_parts(name, parts, any(header.is_stack for header in readable), warnings, other_views)


def _study_of_best(name: str, candidates: Sequence[Series], warnings: list[str]) -> Study:
    """The choice needs pixels, so it waits for the first `load`."""

    @cache
    def best() -> Study:
        chosen = _study_of_series(name, choose_series(candidates, warnings), warnings)
        study.files, study.is_volume = chosen.files, chosen.is_volume
        return chosen

    files = [header.path for series in candidates for header in series]
    study = Study(name, files, lambda: best().load(), True, warnings)
    study.load_all = lambda: (best().load_all or best().load)()
    return study


def _study_of_series(name: str, series: Series, warnings: list[str]) -> Study:
    parts = order_slices(series, warnings)
    return _study_of_parts(name, parts, len(parts) > 1, warnings)


def _study_of_parts(
    name: str, parts: Sequence[Part], is_volume: bool, warnings: list[str], also_listed: Sequence[str] = ()
) -> Study:
    files = list(dict.fromkeys([*(part.path for part in parts), *also_listed]))
    if len(parts) > MAX_FRAMES:
        unit = Message(f"images a study ({len(parts)})", f"幅图像（每次检查；现为 {len(parts)} 幅）")
        return failed_study(name, files, TOO_LARGE.format(MAX_FRAMES, unit))
    return make_study(name, files, parts, is_volume, warnings)
