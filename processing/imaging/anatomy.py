"""Find the body and the lungs on an axial CT slice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from .geometry import Box, Turn, content_box, resized
from .hounsfield import without_padding
from .levels import percentiles

SIZE = 128  # masks are this wide and high: about 3 mm a pixel
TABLE_RADIUS = 2  # a table's shell, a blanket or a letter is thinner than twice this
AIRWAY_RADIUS = 2  # eroding by this leaves next to nothing of the trachea
TISSUE_ABOVE = -300  # Hounsfield units; ground glass is below it
PARENCHYMA_ABOVE = -930  # free air and foam are below it
BONE_ABOVE = 200
CLOSE_ENOUGH = 0.9  # a slice whose body's box fills this share of it is left as it is
LARGEST_SLICE = 2048
SIDE_BY_SIDE = ndimage.generate_binary_structure(2, 1)  # pixels that touch at a corner alone are apart


class Anatomy(NamedTuple):
    body: np.ndarray
    lungs: np.ndarray


class LungShares(NamedTuple):
    """How much of the body's section, and of the whole slice, is aerated lung."""

    of_body: float
    of_slice: float


def _shrink(values: np.ndarray) -> np.ndarray:
    return resized(values, SIZE, Image.Resampling.BOX)


def _dilate(mask: np.ndarray, radius: int) -> np.ndarray:
    return ndimage.maximum_filter1d(ndimage.maximum_filter1d(mask, 2 * radius + 1, 0), 2 * radius + 1, 1)


def _erode(mask: np.ndarray, radius: int) -> np.ndarray:
    return ~_dilate(~mask, radius)


def _parts(mask: np.ndarray) -> np.ndarray:
    return ndimage.label(mask, SIDE_BY_SIDE, np.intp)[0]


def _holding(seeds: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The mask of the numbered parts that hold a seed."""
    chosen = np.zeros(parts.max() + 1, dtype=bool)
    chosen[parts[seeds]], chosen[0] = True, False
    return chosen.take(parts)


def _between(mask: np.ndarray) -> np.ndarray:
    """What has the mask on both sides, along its row or its column."""
    places = np.arange(SIZE, dtype=np.uint8)

    def along_rows(rows: np.ndarray) -> np.ndarray:
        first, last = rows.argmax(axis=1), np.where(rows.any(axis=1), SIZE - rows[:, ::-1].argmax(axis=1), 0)
        return (places >= first.astype(np.uint8)[:, None]) & (places < last.astype(np.uint8)[:, None])

    return along_rows(mask) | along_rows(mask.T).T


def _walls(tissue: np.ndarray) -> np.ndarray:
    """Thick tissue that reaches the rows of the deepest tissue. A table's frame is shallower, and in other rows."""
    if tissue.all():
        return tissue
    depth = ndimage.distance_transform_cdt(tissue)
    thick = _dilate(depth > TABLE_RADIUS, TABLE_RADIUS)
    deep_rows = depth.max(axis=1) > 2 * min(depth.max(), SIZE // 4) // 3
    return _holding(deep_rows, _parts(thick))


def _segment(tissue: np.ndarray) -> Anatomy:
    """Lungs are air that the corners do not reach, deep between the walls. With them, thin walls become body too."""
    corners, walls, air = np.zeros_like(tissue), _walls(tissue), _parts(~tissue)
    corners[:: SIZE - 1, :: SIZE - 1] = True
    holes = ~tissue & ~_holding(corners, air)
    lungs = _holding(_erode(holes & _between(walls), AIRWAY_RADIUS), air)
    thick = _dilate(_erode(tissue | lungs, TABLE_RADIUS), TABLE_RADIUS)
    return Anatomy(_holding(walls | lungs, _parts(thick)), lungs)


def lung_shares(units: np.ndarray) -> LungShares:
    """From Hounsfield units."""
    small = _shrink(without_padding(units))
    air = small <= TISSUE_ABOVE
    body, lungs = _segment(~air)
    lungs = lungs | (air & _between(body) & (small > PARENCHYMA_ABOVE))  # lung that a narrow field cuts open
    aerated = int(np.count_nonzero(_erode(lungs, AIRWAY_RADIUS)))
    return LungShares(aerated / max(int(np.count_nonzero(body | lungs)), 1), aerated / SIZE**2)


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
    body, outside = anatomy.body[box], ~_dilate(anatomy.body, 1)
    height, width = max(1, body.shape[0] // 12), max(1, body.shape[1] // 12)
    corners = [body[y, x] for y in (np.s_[:height], np.s_[-height:]) for x in (np.s_[:width], np.s_[-width:])]
    wall = levels[_erode(anatomy.body & ~anatomy.lungs, 1)]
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
    low, high = percentiles(small, (2, 95))
    if high <= low:
        return whole
    levels = (small.clip(low, high) - low) / (high - low)
    anatomy = _segment(levels > 0.5)
    if not anatomy.body.any():
        return whole
    rows, columns = (np.flatnonzero(anatomy.body.any(axis=axis)).tolist() for axis in (1, 0))
    box = slice(max(rows[0] - 1, 0), min(rows[-1] + 2, SIZE)), slice(max(columns[0] - 1, 0), min(columns[-1] + 2, SIZE))
    if levels[box].size > CLOSE_ENOUGH * levels.size or not (known_slice or _is_axial_chest(levels, anatomy, box)):
        return whole
    y, x = (slice(s.start * n // SIZE, -(-s.stop * n // SIZE)) for s, n in zip(box, content.shape, strict=True))
    return left + x.start, top + y.start, left + x.stop, top + y.stop
