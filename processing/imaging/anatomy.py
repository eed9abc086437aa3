"""Find the body and the lungs on an axial CT slice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from .geometry import Box, Turn, content_box
from .hounsfield import without_padding
from .masks import between, connected, dilate, drop_thin, erode

SIZE = 128  # masks are this wide and high: about 3 mm a pixel
TABLE_RADIUS = 2  # a table's shell, a blanket or a letter is thinner than twice this
AIRWAY_RADIUS = 2  # eroding by this leaves next to nothing of the trachea
TISSUE_ABOVE = -300  # Hounsfield units; ground glass is below it
PARENCHYMA_ABOVE = -930  # free air and foam are below it
BONE_ABOVE = 200
CLOSE_ENOUGH = 0.9  # a slice whose body's box fills this share of it is left as it is
LARGEST_SLICE = 2048


class Anatomy(NamedTuple):
    body: np.ndarray
    lungs: np.ndarray


def _shrink(values: np.ndarray) -> np.ndarray:
    image = Image.fromarray(np.ascontiguousarray(values, dtype=np.float32))
    return np.asarray(image.resize((SIZE, SIZE), Image.Resampling.BOX))


def _walls(tissue: np.ndarray) -> np.ndarray:
    """Thick tissue that reaches the rows of the deepest tissue. A table's frame is shallower, and in other rows."""
    cores = [drop_thin(tissue, TABLE_RADIUS)]
    while (deeper := erode(cores[-1], 1)).any() and len(cores) < SIZE // 4:
        cores.append(deeper)
    return connected(cores[2 * len(cores) // 3].max(axis=1, keepdims=True), cores[0])


def _segment(tissue: np.ndarray) -> Anatomy:
    """Lungs are air that the corners do not reach, deep between the walls. With them, thin walls become body too."""
    corners, walls = np.zeros_like(tissue), _walls(tissue)
    corners[:: SIZE - 1, :: SIZE - 1] = True
    holes = ~tissue & ~connected(corners, ~tissue)
    lungs = connected(erode(holes & between(walls), AIRWAY_RADIUS), holes)
    return Anatomy(connected(walls | lungs, drop_thin(tissue | lungs, TABLE_RADIUS)), lungs)


def lung_share(units: np.ndarray) -> float:
    """The share of the body's section that is aerated lung, from Hounsfield units."""
    small = _shrink(without_padding(units))
    air = small <= TISSUE_ABOVE
    body, lungs = _segment(~air)
    lungs = lungs | (air & between(body) & (small > PARENCHYMA_ABOVE))  # lung that a narrow field cuts open
    return float(erode(lungs, AIRWAY_RADIUS).sum() / max((body | lungs).sum(), 1))


def spine_down(slices: Sequence[np.ndarray]) -> Turn | None:
    """The turn that brings the back, where most bone is, to the bottom. None if the slices show no bone."""
    bone, tissue = (np.argwhere(np.stack(slices) > level)[:, 1:] for level in (BONE_ABOVE, TISSUE_ABOVE))
    if not len(bone):
        return None
    down, across = bone.mean(axis=0) - tissue.mean(axis=0)
    if abs(down) >= abs(across):
        return Turn.upright("L", "P") if down > 0 else Turn.upright("R", "A")
    return Turn.upright("P", "L") if across > 0 else Turn.upright("A", "R")


def _is_axial_chest(levels: np.ndarray, anatomy: Anatomy, box: tuple[slice, slice]) -> bool:
    """Whether a picture without tags is a lung-windowed slice: a bright oval around lungs, in flat dark air."""
    body, outside = anatomy.body[box], ~dilate(anatomy.body, 1)
    height, width = max(1, body.shape[0] // 12), max(1, body.shape[1] // 12)
    corners = [body[y, x] for y in (np.s_[:height], np.s_[-height:]) for x in (np.s_[:width], np.s_[-width:])]
    wall = levels[erode(anatomy.body & ~anatomy.lungs, 1)]
    return bool(
        anatomy.lungs.sum() > 0.03 * body.sum()
        and np.mean(corners) < 0.5
        and outside.any()
        and np.median(levels[outside]) < 0.4
        and wall.size
        and np.percentile(wall, 10) > 0.7  # a radiograph fades from tissue to air; a slice does not
    )


def body_box(grey: np.ndarray, known_slice: bool) -> Box:
    """What is left of a CT slice without the table and the air around it. Of any other picture, all."""
    whole = 0, 0, grey.shape[1], grey.shape[0]
    if max(grey.shape) > LARGEST_SLICE and not known_slice:
        return whole
    left, top, right, bottom = content_box(grey)
    content = grey[top:bottom, left:right]
    small = _shrink(content)
    low, high = np.percentile(small, (2, 95))
    if high <= low:
        return whole
    levels = (small - low) / (high - low)
    anatomy = _segment(levels > 0.5)
    if not anatomy.body.any():
        return whole
    reach = dilate(anatomy.body, 1)
    rows, columns = np.flatnonzero(reach.any(axis=1)), np.flatnonzero(reach.any(axis=0))
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    if reach[box].size > CLOSE_ENOUGH * reach.size or not (known_slice or _is_axial_chest(levels, anatomy, box)):
        return whole
    y, x = (slice(s.start * n // SIZE, -(-s.stop * n // SIZE)) for s, n in zip(box, content.shape, strict=True))
    return left + x.start, top + y.start, left + x.stop, top + y.stop
