"""From an image in any form to the model's input."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from transformers import BaseImageProcessor, BatchFeature

from m3fm.processing.imaging.geometry import ShareBox, as_shares, content_box, square_of
from m3fm.processing.io.identity import check_one_study
from m3fm.processing.io.images import read_image

from .self_contained import SelfContainedProcessor


class Prepared(NamedTuple):
    """
    Attributes:
        square: (size, size), in [0, 1].
        box: What the square shows: x, y, width and height, as shares of the view's `grey`.
        info: The square's row of `image_info`: width_mm, height_mm, position_mm, ap and sides, with NaN for unknown.
    """

    square: np.ndarray
    box: ShareBox
    info: list[float]


class M3FMImageProcessor(SelfContainedProcessor, BaseImageProcessor):
    """
    Reads paths (PNG, JPEG, TIFF, DICOM), PIL images, arrays and tensors. It trims flat margins and resizes all that
    is left to a square, so no anatomy is cropped away.

    Args:
        image_size: Side of the square, in pixels.
        image_mean, image_std: The normalisation that the backbone was pretrained with.
        laterals: Whether the model learnt from every view of a study, and so reads DICOM that is tagged as lateral.
    """

    model_input_names = ("pixel_values",)

    def __init__(
        self,
        image_size: int = 224,
        image_mean: Sequence[float] = (0.485, 0.456, 0.406),
        image_std: Sequence[float] = (0.229, 0.224, 0.225),
        laterals: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.image_size, self.image_mean, self.image_std = image_size, list(image_mean), list(image_std)
        self.laterals = laterals

    def prepare(self, image: Any) -> Prepared:
        """The square of an image in any form, or of a study's `View`, which is already read."""
        # A checkpoint's pipeline and processor each get their own copy of the classes, so `isinstance` would fail.
        view = image if hasattr(image, "grey") else read_image(image, self.laterals)
        content = content_box(view.grey)
        box = as_shares(content, view.grey.shape)
        return Prepared(square_of(view.grey, content, self.image_size), box, view.info.cropped(box).row())

    def square(self, image: Any) -> np.ndarray:
        """(size, size), in [0, 1]."""
        return self.prepare(image).square

    def pixel_values(self, squares: np.ndarray) -> np.ndarray:
        """(rows, size, size) to (rows, 3, size, size), normalised."""
        mean, std = np.array([self.image_mean, self.image_std], np.float32)[..., None, None]
        return (squares[:, None] - mean) / std

    def preprocess(self, images: Any, return_tensors: str | None = None, **kwargs: Any) -> BatchFeature:
        """
        `images` is one image or a list. An item that is itself a list holds the views of one study; the result
        then has `study_sizes` too, for `generate`. If any image's tags give a size, a place, a view or the sides,
        it has `image_info`, with a row for each image.

        Raises `ImageReadError` for an image that it cannot read, and for a study whose tags name two patients.
        """
        is_batch = isinstance(images, list | tuple) or getattr(images, "ndim", 0) == 4
        items = list(images) if is_batch else [images]
        studies = [item if isinstance(item, list | tuple) else [item] for item in items]
        if not studies or not all(len(study) for study in studies):
            raise ValueError("there is no image to read: the list, or one of its studies, is empty")
        for study in studies:
            check_one_study(study)
        prepared = [self.prepare(view) for study in studies for view in study]
        data = {"pixel_values": self.pixel_values(np.stack([view.square for view in prepared]))}
        info = np.array([view.info for view in prepared], np.float32)
        if not np.isnan(info).all():
            data["image_info"] = info
        if any(isinstance(item, list | tuple) for item in items):
            data["study_sizes"] = np.array([len(study) for study in studies])
        return BatchFeature(data, tensor_type=return_tensors)
