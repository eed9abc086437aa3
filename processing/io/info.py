"""What a file's tags say of an image, beyond its pixels."""

import math
from typing import NamedTuple

from ..imaging.geometry import ShareBox

INFO_COLUMNS = ("width_mm", "height_mm", "position_mm", "ap", "sides")  # of the model's `image_info`


class ImageInfo(NamedTuple):
    """
    Each field is None where the tags do not say.

    Attributes:
        width_mm, height_mm: The image's physical size, if its pixel spacing can be trusted.
        position_mm: A slice's place along the scan's axis, rising towards the feet.
        ap: Whether a radiograph is an AP view, and not a PA one.
        sides: True if tags or a real affine fix the patient's left and right; False if they are known not to.
        child: True if the age tag says under 18.
    """

    width_mm: float | None = None
    height_mm: float | None = None
    position_mm: float | None = None
    ap: bool | None = None
    sides: bool | None = None
    child: bool | None = None

    def cropped(self, box: ShareBox) -> "ImageInfo":
        if self.width_mm is None or self.height_mm is None:
            return self
        return self._replace(width_mm=self.width_mm * box[2], height_mm=self.height_mm * box[3])

    def row(self) -> list[float]:
        """A row of the model's `image_info`, with NaN for what is unknown."""
        values = (getattr(self, name) for name in INFO_COLUMNS)
        return [math.nan if value is None else float(value) for value in values]
