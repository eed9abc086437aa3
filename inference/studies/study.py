"""A study: the images that give one report."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...processing.imaging.geometry import ShareBox
from ...processing.io.images import Framing, read_image
from ...processing.io.info import ImageInfo


@dataclass
class View:
    """
    One radiograph or slice.

    Attributes:
        grey: What the model reads: 2-D, dense tissue bright, the patient's right on the left, cropped to the body.
        file: The user's path, such as `a.dcm` or `export.zip/IM1`. Default: `name`.
        info: What the tags say of `grey`.
        framing: Where `grey` was cut from. Without it, `grey` is the whole picture.
    """

    name: str
    grey: np.ndarray
    file: str = ""
    info: ImageInfo = field(default_factory=ImageInfo)
    framing: Framing | None = None

    def __post_init__(self) -> None:
        self.file = self.file or self.name

    @classmethod
    def read(cls, name: str, source: Any, laterals: bool = False) -> "View":
        """The view of anything that `read_image` takes."""
        grey, info, framing = read_image(source, laterals)
        return cls(name, grey, name, info, framing)

    @property
    def picture(self) -> np.ndarray:
        """The whole grey image, lying as the user gave it."""
        return self.framing.turn.undo(self.framing.whole) if self.framing else self.grey

    def to_picture(self, box: ShareBox) -> ShareBox:
        """From x, y, width and height in shares of `grey` to the same in shares of `picture`."""
        return self.framing.to_picture(box) if self.framing else box


@dataclass
class Study:
    """
    `load` decodes the views one by one, in order. It may add to `warnings`, and raises `ValueError` on a fault.
    Of several CT series it chooses one, and narrows `files` to that.

    It leaves out files that are tagged as lateral. If there are any, `with_laterals` is the study that reads them too.

    `load_all` is for a viewer: it also gives a scan's slices that show no lung.
    """

    input: str
    files: list[str]
    load: Callable[[], Iterable[View]]
    is_volume: bool = False
    warnings: list[str] = field(default_factory=list)
    with_laterals: "Study | None" = None
    load_all: Callable[[], Iterable[View]] | None = None
