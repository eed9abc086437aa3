"""Images and heat maps as `data:` addresses, which travel inside the page and never touch the disk."""

import base64
import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from ..processing.imaging.geometry import STRETCH_PERCENTILES, content_box

LONGEST_SIDE = 900
HEAT_SIDE = 64
# From clear, through translucent red, to yellow.
HEAT_STOPS = (0, 0.15, 0.5, 1)
HEAT_COLOURS = ((220, 40, 60, 0), (220, 40, 60, 20), (245, 90, 30, 115), (255, 225, 60, 160))


@dataclass
class Picture:
    """`box` is where the heat maps lie: left, top, width and height, in percent of the image."""

    name: str
    image: str
    aspect: float
    box: tuple[float, float, float, float]
    heat_maps: dict[str, str]


def _address(image: Image.Image, kind: str, **options: Any) -> str:
    image.save(buffer := io.BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _scan(grey: np.ndarray) -> Image.Image:
    image = Image.fromarray(grey.astype(np.float32))
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    values = np.asarray(image)
    return Image.fromarray(np.interp(values, np.percentile(values, STRETCH_PERCENTILES), (0, 255)).astype(np.uint8))


def _overlay(heat: np.ndarray) -> Image.Image:
    smooth = Image.fromarray(heat / heat.max()).resize((HEAT_SIDE, HEAT_SIDE), Image.Resampling.BICUBIC)
    channels = [np.interp(np.asarray(smooth), HEAT_STOPS, channel) for channel in zip(*HEAT_COLOURS, strict=True)]
    return Image.fromarray(np.dstack(channels).astype(np.uint8))


def make_picture(name: str, grey: np.ndarray, heat_maps: dict[str, np.ndarray]) -> Picture:
    """The whole image. The maps cover only what the model read of it, and each is scaled to its own peak."""
    height, width = grey.shape
    left, top, right, bottom = content_box(grey)
    box = 100 * left / width, 100 * top / height, 100 * (right - left) / width, 100 * (bottom - top) / height
    overlays = {finding: _address(_overlay(heat), "png") for finding, heat in heat_maps.items()}
    return Picture(name, _address(_scan(grey), "jpeg", quality=88), width / height, box, overlays)
