"""DICOM's display shutters, which hide what lies outside the exposed field."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from .dicom_tags import numbers, text

EDGES = ("LeftVertical", "UpperHorizontal", "RightVertical", "LowerHorizontal")
LEAST_OPEN = 0.1  # a shutter that leaves a smaller share of the image is a mistake


def _places(tags: Any, *keywords: str) -> list[float]:
    """Counted from 0. DICOM counts from 1."""
    return [number - 1 for keyword in keywords for number in numbers(tags.get(keyword))]


def _opening(kind: str, tags: Any, shape: tuple[int, int]) -> np.ndarray:
    """Empty if the tags are incomplete."""
    opening = Image.new("1", shape[::-1])
    draw = ImageDraw.Draw(opening)
    if kind == "RECTANGULAR":
        edges = _places(tags, *(f"Shutter{edge}Edge" for edge in EDGES))
        if len(edges) == 4 and edges[0] < edges[2] and edges[1] < edges[3]:
            draw.rectangle(np.clip(edges, 0, max(shape)).tolist(), fill=1)
    elif kind == "CIRCULAR":
        centre, radius = _places(tags, "CenterOfCircularShutter"), numbers(tags.get("RadiusOfCircularShutter"))
        if len(centre) == 2 and radius and 0 < radius[0] < sum(shape):
            draw.circle(centre[::-1], radius[0], fill=1)
    else:
        corners = _places(tags, "VerticesOfThePolygonalShutter")
        if len(corners) >= 6 and len(corners) % 2 == 0:
            draw.polygon(corners[::-1], fill=1)  # each corner is a row and then a column
    return np.asarray(opening)


def open_field(tags: Any, shape: tuple[int, int]) -> np.ndarray | None:
    """The pixels that every shutter leaves in view, or None if there is no usable shutter."""
    kinds = [kind for kind in ("RECTANGULAR", "CIRCULAR", "POLYGONAL") if kind in text(tags, "ShutterShape")]
    openings = [opening for kind in kinds if (opening := _opening(kind, tags, shape)).any()]
    if not openings:
        return None
    field = np.logical_and.reduce(openings)
    return field if np.count_nonzero(field) >= LEAST_OPEN * field.size else None
