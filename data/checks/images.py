"""Open every image, and find those that appear again in another split, resized, recompressed or brightened."""

import os
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import numpy as np
from datasets import Dataset
from PIL import Image
from scipy.fft import dctn
from tqdm import tqdm

from ...processing.imaging.geometry import to_square
from ...processing.io.images import ImageReadError, open_scan, show
from ...processing.io.limits import reading
from ..manifest.columns import MASK_COLUMN
from .faults import SPLITS, Fault, cells, fault

SIDE, FREQUENCIES, COARSEST = 64, 20, 4
NEAR_DUPLICATE = 0.9
BLOCK = 2048
STRETCH = 0.05  # how far a mask's proportions may be from its image's


def signature(grey: np.ndarray) -> np.ndarray:
    """The middle frequencies, as a unit vector. All chests share the lowest, and resizing changes the highest."""
    frequency = np.hypot(*np.indices((FREQUENCIES, FREQUENCIES)))
    spectrum = dctn(to_square(grey, SIDE), norm="ortho")[:FREQUENCIES, :FREQUENCIES]
    vector = (spectrum * frequency**2)[frequency >= COARSEST]
    return (vector / (np.linalg.norm(vector) or 1)).astype(np.float16)


def image_faults(dataset: Dataset) -> list[Fault]:
    """A volume is judged by its middle frame. Missing files are left to the cheap checks."""
    found: dict[str, list[tuple[int, str, np.ndarray]]] = {split: [] for split in SPLITS}
    unreadable = []
    for row, split, paths in tqdm(cells(dataset, "split", "images"), "Images", len(dataset), leave=False, disable=None):
        for path in filter(os.path.exists, paths):
            try:
                with open_scan(path) as scan:
                    grey = show(scan.read(scan.frames // 2)).grey
            except ImageReadError:
                unreadable.append(row)
            else:
                found[split or "train"].append((row, path, signature(grey)))
    faults = fault("unreadable", "an image cannot be read (`m3fm report FILE` gives the cause)", unreadable)
    faults += _mask_faults(dataset)
    for first, second in combinations(SPLITS, 2):
        for row, twin in _twins(found[second], found[first]):
            faults.append(Fault("leak", f"near-duplicate images are in {first} and {second}", (twin, row)))
    return faults


def _mask_faults(dataset: Dataset) -> list[Fault]:
    """A mask may be a smaller or larger copy of its image, but must have its proportions."""
    faults = []
    for column in filter(MASK_COLUMN.fullmatch, dataset.column_names):
        unreadable, misshapen = [], []
        for row, images, path in cells(dataset, "images", column):
            if not (path and Path(path).is_file()):
                continue
            try:
                with reading(path), Image.open(path) as mask:
                    mask.load()
            except ImageReadError:
                unreadable.append(row)
                continue
            if images and (ratio := _proportions(images[0])) and abs(ratio * mask.height / mask.width - 1) > STRETCH:
                misshapen.append(row)
        faults += fault("unreadable", f"a file in '{column}' is not a plain picture, such as a PNG", unreadable)
        faults += fault("unreadable", f"a file in '{column}' has not the proportions of its image", misshapen)
    return faults


def _proportions(path: str) -> float | None:
    with suppress(ImageReadError), open_scan(path) as scan:
        height, width = scan.read(0).values.shape
        return width / height
    return None


def _twins(
    images: list[tuple[int, str, np.ndarray]], others: list[tuple[int, str, np.ndarray]]
) -> list[tuple[int, int]]:
    """The row of each image that has a near-duplicate in another file among `others`, and that one's row."""
    twins: dict[int, int] = {}
    for start in range(0, len(images), BLOCK):
        block = images[start : start + BLOCK]
        vectors = np.array([vector for *_, vector in block], np.float32)
        for other_start in range(0, len(others), BLOCK):
            other_block = others[other_start : other_start + BLOCK]
            similarity = vectors @ np.array([vector for *_, vector in other_block], np.float32).T
            for place in np.flatnonzero(similarity.max(axis=1) >= NEAR_DUPLICATE):
                (row, path, _), (other_row, other_path, _) = block[place], other_block[similarity[place].argmax()]
                if path != other_path:
                    twins.setdefault(row, other_row)
    return list(twins.items())
