"""A study: the images that give one report."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np


@dataclass
class View:
    """One radiograph or slice: a 2-D grey array, dense tissue bright, the patient's right on the left."""

    name: str
    grey: np.ndarray


@dataclass
class Study:
    """
    `load` decodes the views one by one, in order. It may add to `warnings`, and raises `ValueError` on a fault.

    It leaves out files that are tagged as lateral. If there are any, `with_laterals` is the study that reads them too.
    """

    input: str
    files: list[str]
    load: Callable[[], Iterable[View]]
    is_volume: bool = False
    warnings: list[str] = field(default_factory=list)
    with_laterals: "Study | None" = None
