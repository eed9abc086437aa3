"""A row of a manifest as the encoder learns from it: a square of pixels, with all that is known about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from ...configuration_m3fm import M3FMConfig
from ...heads import OUTLINES
from ...processing.imaging.geometry import Box, to_square
from ...processing.io.images import read_framed
from ..recipe import Recipe
from ..sources import Row
from ..targets import training_targets

SIZE = 256  # a little more than the model reads, so that a crop loses no detail
MOST_KEPT_SQUARES = 25_000  # 1.6 GB. Decoding a file takes longer than a GPU's step on it
CHILD_BELOW = 13
HEALTHY_BELOW = 0.15  # a target of `abnormal`
MASS_FROM = 24  # pixels across: about 3 cm
SEEN_FROM = 5  # pixels across: about 6 mm. One slice cannot tell a smaller nodule from a vessel


@dataclass
class Example:
    """
    Args:
        pixels: In [0, 1]. Each mask is of their size, and true or false.
        modality: None for a picture that is no frontal chest.
        targets: The probability of each finding, and of each of the picture's traits, that is known.
        outlines: Masks of `OUTLINES`.
        regions: For a finding, a mask outside of which it is not.
        lungs: Roughly where the lungs are, for crops and for painting. It is not learnt from.
        turns: Quarter turns anticlockwise.
    """

    pixels: np.ndarray
    modality: str | None
    targets: dict[str, float] = field(default_factory=dict)
    outlines: dict[str, np.ndarray] = field(default_factory=dict)
    regions: dict[str, np.ndarray] = field(default_factory=dict)
    lungs: np.ndarray | None = None
    turns: int = 0

    @property
    def is_healthy(self) -> bool:
        return self.targets.get("abnormal", 1) < HEALTHY_BELOW


@lru_cache(MOST_KEPT_SQUARES)
def _square(path: str) -> tuple[np.ndarray, Box, tuple[int, int]]:
    """The image's square in eight bits, the part of the image that it shows, and the image's width and height."""
    grey, (left, top, right, bottom) = read_framed(path)
    square = np.rint(255 * to_square(grey[top:bottom, left:right], SIZE)).astype(np.uint8)
    return square, (left, top, right, bottom), (grey.shape[1], grey.shape[0])


def read_example(row: Row, config: M3FMConfig, recipe: Recipe) -> Example:
    square, crop, size = _square(row["images"][0])
    pixels = square / np.float32(255)
    if row["modality"] == "other" or row["view"] == "lateral":
        return Example(pixels, None)

    def framed(mask: Image.Image) -> np.ndarray:
        box = np.multiply(crop, [mask.width / size[0], mask.height / size[1]] * 2)
        return np.asarray(mask.convert("L").resize((SIZE, SIZE), Image.Resampling.BILINEAR, tuple(box))) > 127

    masks = {key[:-5]: framed(Image.open(path)) for key, path in row.items() if key.endswith("_mask") and path}
    example = Example(pixels, row["modality"], training_targets(row, config, recipe) | _traits(row))
    example.outlines = {name: mask for name, mask in masks.items() if name in OUTLINES}
    example.regions = {name: mask for name, mask in masks.items() if name not in OUTLINES and mask.any()}
    for label in dict.fromkeys(box["label"] for box in row["boxes"]):
        boxes = [box for box in row["boxes"] if box["label"] == label]
        example.regions[label] = framed(_drawn(boxes, rounded=label == "nodule" and example.modality == "ct"))
    if example.modality == "ct":
        _complete_slice(example)
    elif example.regions and set(row["labels"]) - {"abnormal", "opacity"} <= example.regions.keys():
        _cover_general_findings(example, config.implied_by.get("opacity", []))
    return example


def _traits(row: Row) -> dict[str, float]:
    traits = {}
    if (projection := (row.get("projection") or "").upper()) in ("AP", "PA"):
        traits["ap_view"] = float(projection == "AP")
    if row["age"] is not None and row["modality"] == "cxr":
        traits["child"] = float(row["age"] < CHILD_BELOW)
    return traits


def _drawn(boxes: list[Mapping[str, float]], rounded: bool) -> Image.Image:
    mask = Image.new("L", (2 * SIZE, 2 * SIZE))
    draw = ImageDraw.Draw(mask).ellipse if rounded else ImageDraw.Draw(mask).rectangle
    for box in boxes:
        draw([2 * SIZE * side for side in (box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"])], 255)
    return mask


def _cover_general_findings(example: Example, lesions: list[str]) -> None:
    """Where every lesion has its box, there is no opacity outside them."""
    if found := [mask for name, mask in example.regions.items() if name in lesions]:
        example.regions.setdefault("opacity", np.any(found, 0))


def _complete_slice(example: Example) -> None:
    """Add what follows from a CT slice's masks, and the lungs' outline where a threshold finds it well."""
    outlines, targets = example.outlines, example.targets
    if "lesion" not in outlines and "nodule" in example.regions:
        outlines["lesion"] = example.regions["nodule"]
    if example.is_healthy:
        outlines["lesion"] = np.zeros((SIZE, SIZE), bool)
    if "lesion" in outlines and outlines["lesion"].any():
        example.regions["opacity"] = outlines["lesion"]
        example.regions["abnormal"] = outlines["lesion"] | example.regions.get("effusion", False)
        if targets.get("nodule") == 1:
            example.regions["nodule"] = outlines["lesion"]
            targets["mass"] = float(width_of(outlines["lesion"]) >= MASS_FROM)
            example.regions |= {"mass": outlines["lesion"]} if targets["mass"] else {}
    example.lungs = outlines["lung"] if "lung" in outlines else aerated_lungs(example.pixels)
    if "lesion" in outlines and min(half.mean() for half in np.hsplit(example.lungs, 2)) > 0.03:
        outlines.setdefault("lung", example.lungs | outlines["lesion"])


def width_of(mask: np.ndarray) -> int:
    """The longest side of a box round any one part of a mask."""
    boxes = ndimage.find_objects(ndimage.label(mask)[0])
    return max((side.stop - side.start for box in boxes for side in box), default=0)


def aerated_lungs(pixels: np.ndarray) -> np.ndarray:
    """A slice's lungs by threshold: the large dark parts that do not reach its edge. Disease spoils it."""
    parts = ndimage.label(ndimage.uniform_filter(pixels, 3) < 0.55)[0]
    sizes = np.bincount(parts.ravel())
    sizes[np.r_[0, parts[0], parts[-1], parts[:, 0], parts[:, -1]]] = 0
    closed = ndimage.minimum_filter(ndimage.maximum_filter((sizes > 0.012 * pixels.size)[parts], 5), 5)
    outside = ndimage.label(~closed)[0]
    return outside != outside[0, 0]
