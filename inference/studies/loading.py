"""Make a study of some files. Nothing is decoded until it is loaded, and then one view at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple, NoReturn

from ...processing.imaging.anatomy import lung_share
from ...processing.io.images import open_scan, show
from ...processing.io.limits import NOT_A_CHEST, ImageReadError
from ...processing.io.scan import Frame, Scan
from .study import Study, View

# Shares of the body's section that are aerated lung.
PLAINLY_LUNG = 0.08  # more than the gas in a normal bowel
TRACE_OF_LUNG = 0.005  # more than the trachea
NAMES_SHOWN = 5


class Part(NamedTuple):
    """One frame of one file, and what the user calls it."""

    path: str
    frame: int
    name: str


@dataclass
class FailedStudy(Study):
    """A study whose headers already show that it cannot be read."""

    error: str = ""


def failed_study(name: str, files: list[str], error: str) -> Study:
    return FailedStudy(name, files, partial(_fail, error), error=error)


def _fail(error: str) -> NoReturn:
    raise ImageReadError(error)


def name_some(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more


def lung_range(count: int, share: Callable[[int], float]) -> range:
    """The slices from the lungs' apex to their base, found from both ends so that few are decoded twice.

    Every slice in between stays, however little air a tumour, consolidation or effusion leaves in it.
    """
    share = cache(share)
    first = next((i for i in range(count) if share(i) >= PLAINLY_LUNG), None)
    if first is None:
        traces = [i for i in range(count) if share(i) >= TRACE_OF_LUNG]
        return range(traces[0], traces[-1] + 1) if traces else range(0)
    last = next(i for i in reversed(range(count)) if share(i) >= PLAINLY_LUNG)
    while first > 0 and share(first - 1) >= TRACE_OF_LUNG:
        first -= 1
    while last < count - 1 and share(last + 1) >= TRACE_OF_LUNG:
        last += 1
    return range(first, last + 1)


class _Reader(ExitStack):
    """Reads a study's parts in any order, with one file open, and keeps the faults."""

    def __init__(self, parts: Sequence[Part], warn: Callable[[str], None]) -> None:
        super().__init__()
        self.parts, self.warn = parts, warn
        self.faults: dict[int, str] = {}
        self._scan: Scan | None = None

    def frame(self, index: int) -> Frame | None:
        if index in self.faults:
            return None
        part = self.parts[index]
        try:
            if self._scan is None or self._scan.path != part.path:
                self._scan = None
                self.close()
                self._scan = self.enter_context(open_scan(part.path))
                for caveat in self._scan.caveats:
                    self.warn(caveat)
            return self._scan.read(part.frame)
        except ImageReadError as error:
            self.faults[index] = error.cause
            return None

    def share(self, index: int) -> float:
        frame = self.frame(index)
        if frame is None:
            return 0.0
        if frame.is_hounsfield:
            return lung_share(frame.values)
        self.warn("The slices are not in Hounsfield units, so all were read as stored, with or without lung.")
        return 1.0


def _load(parts: Sequence[Part], is_volume: bool, warnings: list[str]) -> Iterator[View]:
    def warn(message: str) -> None:
        if message not in warnings:
            warnings.append(message)

    with _Reader(parts, warn) as reader:
        wanted = lung_range(len(parts), reader.share) if is_volume else range(len(parts))
        for index in wanted:
            if frame := reader.frame(index):
                grey, info, framing = show(frame)
                yield View(parts[index].name, grey, parts[index].path, info, framing)

    faults = reader.faults
    if len(faults) == len(parts):
        raise ImageReadError(faults[0], None if parts[0].path == parts[-1].path else parts[0].path)
    if faults:
        names = name_some([f"{parts[index].name} ({faults[index]})" for index in sorted(faults)])
        warn(f"Incomplete: {len(faults)} of {len(parts)} images could not be read: {names}.")
    if all(index in faults for index in wanted):
        unread = f", and {len(faults)} could not be read" if faults else ""
        raise ImageReadError(f"{NOT_A_CHEST}: no slice shows lung{unread}")
    if left_out := sum(index not in wanted and index not in faults for index in range(len(parts))):
        warn(f"Left out {left_out} of {len(parts)} slices, which show little or no lung.")


def make_study(name: str, files: list[str], parts: Sequence[Part], is_volume: bool, warnings: list[str]) -> Study:
    return Study(name, files, partial(_load, parts, is_volume, warnings), is_volume, warnings)
