"""What every container offers: its frames, decoded one at a time and turned the way radiologists look at them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ..imaging.geometry import Turn
from ..messages import Message
from .info import ImageInfo
from .limits import ImageReadError, reading


class Frame(NamedTuple):
    """
    An upright 2-D array, either of Hounsfield units or of grey levels with dense tissue bright.

    `turn` made it upright, from the image as its user sees it.
    """

    values: np.ndarray
    is_hounsfield: bool
    info: ImageInfo = ImageInfo()
    turn: Turn = Turn()


class Scan(ABC):
    """
    An open file whose header is within the limits.

    `caveats` are what a reader of its report should know. `not_frontal` says which other view its tags name, if any.
    """

    path: str
    frames: int
    caveats: tuple[Message, ...] = ()
    not_frontal: Message | None = None

    def read(self, index: int) -> Frame:
        with reading(self.path):
            frame = self._decode(index)
            check_finite(frame.values)
            return frame

    @abstractmethod
    def _decode(self, index: int) -> Frame: ...


def check_finite(values: np.ndarray) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ImageReadError(Message("the image holds NaN or infinite values", "图像含有 NaN 或无穷大的数值"))
