"""A study's images as pictures: for the viewer, and with the findings drawn on them for a PACS."""

import io
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..inference.outputs.formats import NOTICE, Record
from ..inference.studies.study import Study
from ..processing.catalogue import Catalogue, display_name
from ..processing.imaging.geometry import STRETCH_PERCENTILES
from .records import without_folder

VIEWER_SIDE, TILE_SIDE = 1600, 768
MOST_TILES = 4
BOX_COLOUR, WIDTH_COLOUR = (255, 190, 60), (90, 200, 250)
FONT_SIZE, LINE_HEIGHT, LINE_LENGTH = 20, 28, 68


class Picture(NamedTuple):
    name: str
    width: int
    height: int
    jpeg: bytes


def eight_bit(grey: np.ndarray, longest_side: int = VIEWER_SIDE) -> Image.Image:
    image = Image.fromarray(np.ascontiguousarray(grey, np.float32))
    image.thumbnail((longest_side, longest_side), Image.Resampling.BILINEAR)
    values = np.asarray(image)
    low, high = np.percentile(values[::2, ::2], STRETCH_PERCENTILES)
    return Image.fromarray(((values - low) * (255 / (high - low or 1))).clip(0, 255).round().astype(np.uint8))


def viewer_pictures(study: Study, folder: Path) -> Iterator[Picture]:
    """All of a study's images, those without lung too. One that cannot be read has none, or only its first ones."""
    try:
        for view in (study.load_all or study.load)():
            image = eight_bit(view.picture)
            image.save(buffer := io.BytesIO(), "jpeg", quality=88)
            yield Picture(without_folder(view.name, folder), image.width, image.height, buffer.getvalue())
    except ValueError:
        return


def findings_picture(study: Study, record: Record, catalogue: Catalogue) -> np.ndarray:
    """[rows, columns, 3]: the images that show the findings, each box numbered, over a legend in English."""
    observations = record["observations"]
    wanted = [*(observation["view"] for observation in observations), record["landmarks"].get("view")]
    wanted = [name for name in dict.fromkeys(wanted) if name][:MOST_TILES]
    if not wanted:
        names = [view.name for view in study.load()]
        wanted = [names[len(names) // 2 if study.is_volume else 0]]
    tiles = {view.name: _tile(view.picture, view.name, record) for view in study.load() if view.name in wanted}

    lines = [NOTICE, *(f"{n}. {_described(item, catalogue)}" for n, item in enumerate(observations, 1))]
    lines += [f"{name.replace('_', ' ')}: {value:.2f}" for name, value in record["measurements"].items()]
    lines += [f"Priority: {record['priority']}. The Structured Report says what was not assessed."]
    lines = [part for line in lines for part in textwrap.wrap(line, LINE_LENGTH)]
    columns = min(len(tiles), 2)
    tiles_height = TILE_SIDE * -(-len(tiles) // columns)
    sheet = Image.new("RGB", (TILE_SIDE * columns, tiles_height + LINE_HEIGHT * (len(lines) + 1)))
    for place, tile in enumerate(tiles.values()):
        row, column = divmod(place, columns)
        sheet.paste(tile, (TILE_SIDE * column + (TILE_SIDE - tile.width) // 2, TILE_SIDE * row))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(FONT_SIZE)
    for number, line in enumerate(lines):
        draw.text((12, tiles_height + 14 + LINE_HEIGHT * number), line, "white" if number else BOX_COLOUR, font)
    return np.asarray(sheet)


def _tile(grey: np.ndarray, name: str, record: Record) -> Image.Image:
    image = eight_bit(grey, TILE_SIDE)
    scale = TILE_SIDE / max(image.size)
    image = image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale)))).convert("RGB")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(FONT_SIZE)

    def corners(box: list[float]) -> list[float]:
        x, y, width, height = box
        return [x * image.width, y * image.height, (x + width) * image.width, (y + height) * image.height]

    if (landmarks := record["landmarks"]) and landmarks["view"] == name:
        for organ, depth in (("heart", 0.6), ("chest", 0.9)):
            left, top, right, bottom = corners(landmarks[organ])
            level = top + depth * (bottom - top)
            draw.line([left, level, right, level], WIDTH_COLOUR, 2)
    numbers: dict[tuple[float, ...], list[str]] = {}  # findings may share a box
    for number, observation in enumerate(record["observations"], 1):
        if observation["view"] == name and observation["box"]:
            numbers.setdefault(tuple(corners(observation["box"])), []).append(str(number))
    for box, labels in numbers.items():
        draw.rectangle(box, outline=BOX_COLOUR, width=2)
        draw.text((box[0] + 4, box[1] + 2), ", ".join(labels), BOX_COLOUR, font, stroke_width=2, stroke_fill="black")
    return image


def _described(observation: dict[str, Any], catalogue: Catalogue) -> str:
    name = display_name(catalogue, observation["finding"], "en")
    parts = [
        f"possible {name}" if observation["certainty"] == "possible" else name,
        "both sides" if observation["side"] == "both" else observation["side"],
        observation["zone"] and f"{observation['zone']} zone",
        observation["size_mm"] and f"{observation['size_mm']} mm",
    ]
    return ", ".join(filter(None, parts))
