"""Make a study of some files. Nothing is decoded until it is loaded, and then one view at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple, NoReturn

from ...processing.imaging.anatomy import lung_shares
from ...processing.io.dicom import KnownHeader
from ...processing.io.images import open_scan, show
from ...processing.io.limits import WITH_CAUSE, ImageReadError, not_a_chest
from ...processing.io.scan import Frame, Scan
from ...processing.messages import Message
from .study import Study, View

# Shares of the body's section that are aerated lung.
PLAINLY_LUNG = 0.08  # more than the gas in a normal bowel
TRACE_OF_LUNG = 0.005  # more than the trachea
NAMES_SHOWN = 5
MOST_KEPT_PIXELS = 2**25  # of slices that were decoded to find the lungs' ends, and are needed again
NAMES = re.compile(r"(: |：| )?\[.*\]", re.DOTALL)

AND_MORE = Message("{0} and {1} more", "{0} 及另外 {1} 个")
NOT_HOUNSFIELD = Message(
    "The slices are not in Hounsfield units, so all were read as stored, with or without lung.",
    "图像数值不是 CT 值（HU），因此所有层面无论是否含肺均按原样读取。",
)
SOME_UNREAD = Message(
    "Incomplete: {0} of {1} images could not be read: {2}.", "检查不完整：{1} 幅图像中有 {0} 幅无法读取：{2}。"
)
NO_LUNG = Message("no slice shows lung", "各层面均未见肺")
AND_UNREAD = Message("{0}, and {1} could not be read", "{0}，另有 {1} 层无法读取")
LEFT_OUT = Message(
    "Left out {0} of {1} slices, which show little or no lung.", "{1} 层中有 {0} 层几乎不含肺，未作评估。"
)


class Part(NamedTuple):
    """One frame of one file, and what the user calls it."""

    path: str
    frame: int
    name: str
    known: KnownHeader | None = None


@dataclass
class FailedStudy(Study):
    """A study whose headers already show that it cannot be read."""

    error: str = ""


def failed_study(name: str, files: list[str], error: str) -> Study:
    return FailedStudy(name, files, partial(_fail, error), error=error)


def _fail(error: str) -> NoReturn:
    raise ImageReadError(error)


def name_some(names: Sequence[str]) -> Message:
    """The first few, in square brackets, by which `without_names` knows them."""
    shown = Message(", ", "、").join(names[:NAMES_SHOWN])
    if len(names) > NAMES_SHOWN:
        shown = AND_MORE.format(shown, len(names) - NAMES_SHOWN)
    return Message("[{0}]", "[{0}]").format(shown)


def without_names(warning: str) -> str:
    """A warning without its list of files, whose names may be those of patients."""
    return NAMES.sub("", warning)


def lung_range(count: int, share: Callable[[int], float]) -> range:
    """The slices from the lungs' apex to their base, found from both ends so that few have to be measured.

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


class Reader(ExitStack):
    """Reads a study's parts in any order, with one file open, and keeps the faults."""

    def __init__(self, parts: Sequence[Part], warn: Callable[[str], None]) -> None:
        super().__init__()
        self.parts, self.warn = parts, warn
        self.faults: dict[int, str] = {}
        self._scan: Scan | None = None
        self._kept: dict[int, Frame] = {}

    def frame(self, index: int) -> Frame | None:
        if index in self.faults:
            return None
        if index in self._kept:
            return self._kept.pop(index)
        part = self.parts[index]
        try:
            if self._scan is None or self._scan.path != part.path:
                self._scan = None
                self.close()
                self._scan = self.enter_context(open_scan(part.path, part.known))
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
        if not frame.is_hounsfield:
            self.warn(NOT_HOUNSFIELD)
        share = lung_shares(frame.values).of_body if frame.is_hounsfield else 1.0
        if share >= TRACE_OF_LUNG and len(self._kept) * frame.values.size < MOST_KEPT_PIXELS:
            self._kept[index] = frame
        return share


def _load(parts: Sequence[Part], is_volume: bool, warnings: list[str]) -> Iterator[View]:
    def warn(message: str) -> None:
        if message not in warnings:
            warnings.append(message)

    with Reader(parts, warn) as reader:
        wanted = lung_range(len(parts), reader.share) if is_volume else range(len(parts))
        for index in wanted:
            if frame := reader.frame(index):
                grey, info, framing = show(frame)
                yield View(parts[index].name, grey, parts[index].path, info, framing)

    faults = reader.faults
    if len(faults) == len(parts):
        raise ImageReadError(faults[0], None if parts[0].path == parts[-1].path else parts[0].path)
    if faults:
        names = name_some([WITH_CAUSE.format(parts[index].name, faults[index]) for index in sorted(faults)])
        warn(SOME_UNREAD.format(len(faults), len(parts), names))
    if all(index in faults for index in wanted):
        raise ImageReadError(not_a_chest(AND_UNREAD.format(NO_LUNG, len(faults)) if faults else NO_LUNG))
    if left_out := sum(index not in wanted and index not in faults for index in range(len(parts))):
        warn(LEFT_OUT.format(left_out, len(parts)))


def make_study(name: str, files: list[str], parts: Sequence[Part], is_volume: bool, warnings: list[str]) -> Study:
    load, load_all = partial(_load, parts, is_volume, warnings), partial(_load, parts, False, [])
    return Study(name, files, load, is_volume, warnings, load_all=load_all)
