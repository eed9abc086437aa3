"""What the model decides about a study. Reports, records and the page are all made from this, and decide nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

CERTAINTIES = ("present", "possible")
SIDES = ("left", "right", "both")
ZONES = ("upper", "middle", "lower")
PRIORITIES = ("urgent", "abnormal", "review", "normal")

Box = tuple[float, float, float, float]  # x, y, width and height, as shares of an image


@dataclass(frozen=True)
class Observation:
    """
    One finding in one place. What is not known, or was not validated, is None.

    Args:
        finding: A name in the catalogue.
        certainty: One of `CERTAINTIES`.
        side: One of `SIDES`: the patient's.
        zone: One of `ZONES`: the third of the lung's height.
        size_mm: The longest diameter.
        qualifiers: Names of the catalogue's kind `qualifier` that describe it, such as `patchy`.
        definite_shadow: For a `possible` lung finding, that an opacity is certainly there, and only its name is not.
            It is written as "There is an opacity in …, which may represent …".
        view: The index of the study's image that shows it best.
        box: Where it is in the square that the model read of that image.
    """

    finding: str
    certainty: str = "present"
    side: str | None = None
    zone: str | None = None
    size_mm: int | None = None
    qualifiers: tuple[str, ...] = ()
    view: int = 0
    box: Box | None = None
    definite_shadow: bool = False


class HeartWidth(NamedTuple):
    """Boxes round the heart and round the lungs, in the square that the model read of one image."""

    view: int
    heart: Box
    chest: Box
    ratio: float


@dataclass(frozen=True)
class Assessment:
    """
    Args:
        modality: `cxr` or `ct`.
        priority: One of `PRIORITIES`. `review` means that nothing is stated, but the study cannot be cleared.
        observations: The most important first.
        ruled_out: The findings that a report denies. With `opacity`, it calls the lungs clear.
        measurements: `cardiothoracic_ratio` or `lung_involvement`, where they could be measured.
        reason: Why it has its priority.
        warnings: What the pixels give cause to say.
        views: The indices of the images that were read.
        heart_width: Where the ratio was measured.
        states: For a decoder that writes a whole report at once, the `State` of each finding that it must mention.
    """

    modality: str
    priority: str
    observations: tuple[Observation, ...] = ()
    ruled_out: tuple[str, ...] = ()
    measurements: dict[str, float] = field(default_factory=dict)
    reason: str = ""
    warnings: tuple[str, ...] = ()
    views: tuple[int, ...] = (0,)
    heart_width: HeartWidth | None = None
    states: Mapping[str, int] = field(default_factory=dict)
