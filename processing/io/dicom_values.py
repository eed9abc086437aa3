"""From a DICOM frame's stored numbers to Hounsfield units, or to the grey levels that a viewer would show."""

from typing import Any

import numpy as np

from ..imaging.hounsfield import AIR, looks_like_hounsfield
from .dicom_tags import frame_tags, is_ct, numbers, text
from .limits import optional
from .raster import merge_channels
from .scan import Frame

SOME_AIR = -500  # a CT whose scale does not reach this low was windowed before it was stored
LEAST_IN_WINDOW = 0.25  # a stored window that shows a smaller share of the pixels is a mistake


def to_frame(stored: np.ndarray, header: Any, index: int) -> Frame:
    if text(header, "PhotometricInterpretation") == "PALETTE COLOR":
        stored = optional("pydicom.pixels").apply_color_lut(stored, header)
    if stored.ndim == 3:
        return Frame(merge_channels(stored), False)

    rescale = frame_tags(header, index, "PixelValueTransformationSequence")
    sample = stored[:: max(1, stored.shape[0] // 256), :: max(1, stored.shape[1] // 256)]
    seen = _rescaled(sample, rescale, header)
    if _is_hounsfield(seen, rescale, header):
        return Frame(np.where(_is_padding(stored, header), AIR, _rescaled(stored, rescale, header)), True)

    # Each possible value goes through the pipeline once, and the pixels through the resulting table.
    tabulated = stored.dtype.kind in "iu" and stored.itemsize <= 2
    levels = np.arange(int(stored.min()), int(stored.max()) + 1) if tabulated else stored
    voi = frame_tags(header, index, "FrameVOILUTSequence")
    shown = _windowed(_rescaled(levels, rescale, header), seen, voi, header)
    if text(header, "PhotometricInterpretation") == "MONOCHROME1" or text(header, "PresentationLUTShape") == "INVERSE":
        shown = -shown
    padding = _is_padding(levels, header)
    if padding.any():
        used = np.isin(levels, sample) & ~padding if tabulated else ~padding
        shown = np.where(padding, shown[used].min() if used.any() else 0, shown)
    if not tabulated:
        return Frame(shown, False)
    table = np.zeros(2**16, dtype=np.uint16)
    table[levels] = np.rint((shown - shown.min()) / (np.ptp(shown) or 1) * 65535)  # negative levels wrap, both times
    return Frame(table[stored], False)


def _is_hounsfield(seen: np.ndarray, rescale: Any, header: Any) -> bool:
    if is_ct(header):
        return min(seen.min(), *numbers(rescale.get("RescaleIntercept")), 0) < SOME_AIR
    return text(header, "Modality") not in ("CR", "DX") and looks_like_hounsfield(seen)


def _is_padding(stored: np.ndarray, header: Any) -> np.ndarray:
    ends = [end for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit") for end in numbers(header.get(keyword))]
    if header.get("PixelRepresentation") == 1:  # the tag is often written unsigned for signed pixels
        ends = [end - 2**16 if end >= 2**15 else end for end in ends]
    return (stored >= min(ends)) & (stored <= max(ends)) if ends else np.zeros(stored.shape, dtype=bool)


def _look_up(values: np.ndarray, item: Any, header: Any) -> np.ndarray:
    """Apply a modality or VOI table. pydicom's own wraps around on 8-bit entries of a long table."""
    length, first = item.LUTDescriptor[0] or 2**16, item.LUTDescriptor[1]
    entries = item.LUTData
    if isinstance(entries, bytes):
        order = "<" if header.original_encoding[1] else ">"
        entries = np.frombuffer(entries, f"{order}u2" if len(entries) >= 2 * length else "u1")
    table = np.asarray(entries, dtype=np.float32)[:length]
    return table[np.clip(np.rint(values - np.float32(first)), 0, len(table) - 1).astype(np.int32)]


def _rescaled(stored: np.ndarray, tags: Any, header: Any) -> np.ndarray:
    if tags.get("ModalityLUTSequence"):
        return _look_up(stored, tags.ModalityLUTSequence[0], header)
    slope, intercept = (next(iter(numbers(tags.get(name))), 0.0) for name in ("RescaleSlope", "RescaleIntercept"))
    return stored.astype(np.float32) * (slope or 1.0) + intercept


def _windowed(values: np.ndarray, sample: np.ndarray, tags: Any, header: Any) -> np.ndarray:
    """Apply the first VOI table, or else the widest window, which hides the least."""
    if tags.get("VOILUTSequence") and tags.VOILUTSequence[0].get("LUTData"):
        return _look_up(values, tags.VOILUTSequence[0], header)
    windows = zip(numbers(tags.get("WindowWidth")), numbers(tags.get("WindowCenter")), strict=False)
    width, centre = max(windows, default=(0.0, 0.0))
    if width <= 0 or np.mean(np.abs(sample - centre) <= width / 2) < LEAST_IN_WINDOW:
        return values
    if text(tags, "VOILUTFunction") == "SIGMOID":
        return np.tanh(2 * (values - centre) / width)
    return np.clip(values, centre - width / 2, centre + width / 2)
