"""Plain images: PNG, JPEG, TIFF and the like, PIL images, arrays and tensors."""

import io
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageChops, ImageOps

from ..imaging.hounsfield import hidden_offset, looks_like_hounsfield
from ..imaging.levels import rescaled
from ..messages import Message
from .limits import (
    BYTES,
    MAX_PACKED_BYTES,
    MAX_PAGES,
    MAX_PIXELS,
    TOO_LARGE,
    UNKNOWN_FORMAT,
    ImageReadError,
    check_limit,
    check_shape,
)
from .scan import Frame, Scan, check_finite

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "JPEG2000", "WEBP")
LUMA = (0.299, 0.587, 0.114)
TIFF_PHOTOMETRIC, WHITE_IS_ZERO = 262, 0
TIFF_PAGE_KIND, PREVIEW_OR_MASK = 254, 0b101
THUMBNAIL_SIDE = 200  # a page no larger than this, beside one twice its size, is a preview though it does not say so

ANIMATION = Message("an animation is not read: save its frames as files", "不读取动画，请将各帧另存为文件")
NOT_NUMBERS = Message("an image holds real numbers, not {0}", "图像应由实数组成，而不是 {0}")
OTHER_SHAPE = Message(
    "an image is shaped HW, HWC or CHW with up to 4 channels, not {0}",
    "图像的形状应为 HW、HWC 或 CHW，且至多 4 个通道，而不是 {0}",
)


class RasterScan(Scan):
    """A file that Pillow reads, known by its content. Only a TIFF file may have several frames."""

    def __init__(self, path: str, file: BinaryIO) -> None:
        self.path = path
        try:
            self._image = Image.open(file, formats=FORMATS)
        except Image.DecompressionBombError:
            raise ImageReadError(TOO_LARGE.format(MAX_PIXELS, Message("pixels", "像素"))) from None
        except Image.UnidentifiedImageError:
            raise ImageReadError(UNKNOWN_FORMAT) from None
        check_shape(self._image.height, self._image.width)
        check_limit(file.seek(0, io.SEEK_END), MAX_PACKED_BYTES, BYTES)
        if self._image.format in ("PNG", "GIF", "WEBP") and getattr(self._image, "is_animated", False):
            raise ImageReadError(ANIMATION)
        self._pages = self._full_pages() if self._image.format == "TIFF" else [0]
        self.frames = len(self._pages)

    def _full_pages(self) -> list[int]:
        """The pages that are not previews of others."""
        pages: list[tuple[int, bool]] = []
        while True:
            check_shape(self._image.height, self._image.width)
            is_marked = bool(getattr(self._image, "tag_v2", {}).get(TIFF_PAGE_KIND, 0) & PREVIEW_OR_MASK)
            pages.append((max(self._image.size), is_marked))
            check_limit(len(pages), MAX_PAGES, Message("pages", "页"))
            try:
                self._image.seek(len(pages))
            except EOFError:
                break
        largest = max(side for side, _ in pages)
        return [
            number
            for number, (side, is_marked) in enumerate(pages)
            if side == largest or not (is_marked or side <= min(THUMBNAIL_SIDE, largest / 2))
        ]

    def _decode(self, index: int) -> Frame:
        if self._image.format == "TIFF":
            self._image.seek(self._pages[index])
        return image_frame(self._image)


def image_frame(image: Image.Image) -> Frame:
    """The current frame of a PIL image, at its full depth. What is transparent becomes black."""
    check_shape(image.height, image.width)
    white_is_zero = getattr(image, "tag_v2", {}).get(TIFF_PHOTOMETRIC) == WHITE_IS_ZERO
    image = ImageOps.exif_transpose(image)
    if image.mode[0] in "IF":
        values = np.asarray(image)
        if white_is_zero:  # Pillow inverts only 8 bits or fewer
            values = values.max() - values
        return array_frame(values)
    if image.mode == "LAB":
        return Frame(np.asarray(image.getchannel("L")), False)
    if image.mode != "L" and image.has_transparency_data:
        grey, alpha = image.convert("RGBA").convert("LA").split()
        return Frame(np.asarray(ImageChops.multiply(grey, alpha) if alpha.getbbox() else grey), False)
    return Frame(np.asarray(image.convert("L")), False)


def array_frame(source: Any) -> Frame:
    """An array or tensor shaped HW, HWC or CHW."""
    if hasattr(source, "detach"):
        source = source.detach().cpu()
        source = source.float() if source.is_floating_point() else source
    values = np.asarray(source)
    if values.dtype.kind not in "buif":
        raise ImageReadError(NOT_NUMBERS.format(values.dtype))
    if values.ndim == 3 and values.shape[2] > 4 >= values.shape[0]:
        values = np.moveaxis(values, 0, 2)
    if not (values.ndim == 2 or (values.ndim == 3 and 1 <= values.shape[2] <= 4)):
        raise ImageReadError(OTHER_SHAPE.format(values.shape))
    check_shape(*values.shape[:2])
    check_finite(values)
    values = values.astype(np.uint8 if values.dtype == bool else values.dtype.newbyteorder("="), copy=False)
    if values.ndim == 3:
        values = merge_channels(values)
    if offset := hidden_offset(values):
        return Frame(rescaled(values, 1, -offset), True)
    return Frame(values, looks_like_hounsfield(values))


def merge_channels(values: np.ndarray) -> np.ndarray:
    """Grey from grey or RGB channels, each with or without alpha."""
    grey, channels = values[..., 0], values.shape[2]
    if channels >= 3 and not all(np.array_equal(grey, values[..., channel]) for channel in (1, 2)):
        grey = values[..., :3] @ np.array(LUMA, dtype=np.float32)
    if channels in (2, 4) and (alpha := values[..., -1]).min() < alpha.max():
        grey = grey * (alpha / np.float32(alpha.max()))
    return grey
