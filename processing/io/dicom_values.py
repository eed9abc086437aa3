"""From a DICOM frame's stored numbers to Hounsfield units, or to the grey levels that a viewer would show."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..imaging.hounsfield import AIR, hidden_offset, looks_like_hounsfield
from ..imaging.levels import rescaled, sample_of, through_curve
from .dicom_tags import frame_tags, is_ct, numbers, text
from .raster import merge_channels
from .scan import Frame
from .shutters import open_field

SOME_AIR = -500  # a CT whose scale does not reach this low was windowed before it was stored
LEAST_IN_WINDOW = 0.25  # a stored window or table that shows a smaller share of the pixels is a mistake
NEARLY_AS_MUCH = 0.75  # a table gives way to a window unless it shows this share of what the window shows
TABLE_ENDS = 0.01  # within this share of a table's lowest or highest entry, pixels are black or white

Curve = Callable[[np.ndarray], np.ndarray]


def to_frame(stored: np.ndarray, header: Any, index: int) -> Frame:
    """`stored` may be overwritten."""
    field = open_field(frame_tags(header, index, "FrameDisplayShutterSequence"), stored.shape[:2])
    frame = Frame(merge_channels(stored), False) if stored.ndim == 3 else _grey_frame(stored, field, header, index)
    if field is None:
        return frame
    darkest = AIR if frame.is_hounsfield else frame.values[field].min()
    return frame._replace(values=np.where(field, frame.values, darkest))


def _grey_frame(stored: np.ndarray, field: np.ndarray | None, header: Any, index: int) -> Frame:
    rescale = frame_tags(header, index, "PixelValueTransformationSequence")
    offset = _hounsfield_offset(stored, rescale, header)
    if offset is not None:
        units, padding = _rescaled(stored, rescale, offset), _is_padding(stored, header)
        return Frame(units if padding is None else np.where(padding, AIR, units), True)

    # Each possible value goes through the pipeline once, and the pixels through the resulting table.
    tabulated = stored.dtype.kind in "iu" and stored.itemsize <= 2
    levels = np.arange(int(stored.min()), int(stored.max()) + 1) if tabulated else stored
    sample = sample_of(stored) if field is None else sample_of(stored)[sample_of(field)]
    curve = _display_curve(_rescaled(sample, rescale), frame_tags(header, index, "FrameVOILUTSequence"))
    shown = curve(_rescaled(levels, rescale).astype(np.float32))
    if text(header, "PhotometricInterpretation") == "MONOCHROME1" or text(header, "PresentationLUTShape") == "INVERSE":
        shown = -shown
    if (padding := _is_padding(levels, header)) is not None:
        used = np.isin(levels, sample) & ~padding if tabulated else ~padding
        shown = np.where(padding, shown[used].min() if used.any() else 0, shown)
    return Frame(through_curve(stored, levels, shown) if tabulated else shown, False)


def _hounsfield_offset(stored: np.ndarray, rescale: Any, header: Any) -> int | None:
    """What to take from the rescaled values to get Hounsfield units, or None if they are grey levels."""
    intercept = next(iter(numbers(rescale.get("RescaleIntercept"))), 0)
    if is_ct(header) and intercept < SOME_AIR:
        return 0
    if text(header, "Modality") in ("CR", "DX") and not is_ct(header):
        return None
    seen = _rescaled(sample_of(stored), rescale)
    if offset := hidden_offset(seen, is_scan=is_ct(header)):  # the rescale tags were lost
        return offset
    return 0 if (seen.min() < SOME_AIR if is_ct(header) else looks_like_hounsfield(seen)) else None


def _is_padding(stored: np.ndarray, header: Any) -> np.ndarray | None:
    ends = [end for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit") for end in numbers(header.get(keyword))]
    if header.get("PixelRepresentation") == 1:  # the tag is often written unsigned for signed pixels
        ends = [end - 2**16 if end >= 2**15 else end for end in ends]
    return (stored >= int(min(ends))) & (stored <= int(max(ends))) if ends else None


def _entries(item: Any) -> np.ndarray:
    """Of a modality or VOI table. pydicom's own reading wraps around on 8-bit entries of a long table."""
    length, entries = item.LUTDescriptor[0] or 2**16, item.LUTData
    if isinstance(entries, bytes):
        order = "<" if item.original_encoding[1] else ">"
        entries = np.frombuffer(entries, f"{order}u2" if len(entries) >= 2 * length else "u1")
    return np.asarray(entries, dtype=np.float32).ravel()[:length]


def _through_table(item: Any, values: np.ndarray) -> np.ndarray:
    entries, first = _entries(item), np.float32(item.LUTDescriptor[1])
    return entries[np.clip(np.rint(values - first), 0, len(entries) - 1).astype(np.int32)]


def _rescaled(stored: np.ndarray, tags: Any, offset: int = 0) -> np.ndarray:
    if tables := tags.get("ModalityLUTSequence"):
        return _through_table(tables[0], stored) - offset
    slope, intercept = (next(iter(numbers(tags.get(name))), 0.0) for name in ("RescaleSlope", "RescaleIntercept"))
    return rescaled(stored, slope or 1.0, intercept - offset)


def _tables(sample: np.ndarray, tags: Any) -> Iterator[tuple[Curve, float]]:
    """Each VOI table, and the share of the pixels that it shows as neither black nor white."""
    for item in tags.get("VOILUTSequence") or ():
        if item.get("LUTData") and len(numbers(item.get("LUTDescriptor"))) == 3:
            entries, shown = _entries(item), _through_table(item, sample)
            margin = TABLE_ENDS * np.ptp(entries)
            visible = (shown > entries.min() + margin) & (shown < entries.max() - margin)
            yield partial(_through_table, item), float(visible.mean())


def _widest_window(sample: np.ndarray, tags: Any) -> tuple[Curve, float]:
    """The window that hides the least, and the share of the pixels within it."""
    windows = zip(numbers(tags.get("WindowWidth")), numbers(tags.get("WindowCenter")), strict=False)
    width, centre = max(windows, default=(0.0, 0.0))

    def window(values: np.ndarray) -> np.ndarray:
        if text(tags, "VOILUTFunction") == "SIGMOID":
            return np.tanh(2 * (values - centre) / width)
        return np.clip(values, centre - width / 2, centre + width / 2)

    return window, float(np.mean(np.abs(sample - centre) <= width / 2)) if width > 0 else 0.0


def _display_curve(sample: np.ndarray, tags: Any) -> Curve:
    """The first VOI table that shows the image; or else the window, if it does; or else none."""
    window, in_window = _widest_window(sample, tags)
    for table, visible in _tables(sample, tags):
        if visible >= max(LEAST_IN_WINDOW, NEARLY_AS_MUCH * in_window):
            return table
    return window if in_window >= LEAST_IN_WINDOW else np.asarray
