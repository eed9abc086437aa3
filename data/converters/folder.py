"""A publisher's folder: its tables and images, wherever in it they were unpacked."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from ..manifest.cells import PARSERS
from ..manifest.tables import ENCODING, Cells, read_table

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".dcm", ".tif", ".tiff", ".bmp", ".webp")
# A split for patients whom the publisher keeps out of its test set, but does not divide further.
TRAIN_OR_VAL = "train_or_val"


def stem(name: str) -> str:
    """A file's name without folder or image suffixes. DICOM ids hold dots, so `Path.stem` would cut them."""
    name = name.replace("\\", "/").rpartition("/")[2]
    while name.lower().endswith(IMAGE_SUFFIXES):
        name = name.rpartition(".")[0]
    return name


def verdicts(**present: bool | None) -> Cells:
    """The `labels` and `absent` of a record. None is unknown."""
    return {
        "labels": sorted(name for name, value in present.items() if value),
        "absent": sorted(name for name, value in present.items() if value is False),
    }


def details(**cells: Any) -> Cells:
    """Sex, age or view. Publishers' tables hold a few impossible values, such as an age of 414; those are unknown."""
    parsed = {}
    for name, value in cells.items():
        try:
            parsed[name] = PARSERS[name](value)
        except ValueError:
            parsed[name] = None
    return parsed


def box(label: str, pixels: Iterable[str | float], size: int = 1024) -> Cells:
    x, y, width, height = (min(max(float(value) / size, 0.0), 1.0) for value in pixels)
    return {"label": label, "x": x, "y": y, "width": width, "height": height}


class DatasetFolder:
    def __init__(self, folder: Path, encoding: str = ENCODING) -> None:
        if not folder.is_dir():
            raise ValueError(f"{folder} is not a folder")
        self.folder = folder.resolve()
        self.encoding = encoding

    def find(self, *patterns: str) -> Path | None:
        """The first file that matches, in the folder or one level below it."""
        found = (sorted(self.folder.glob(depth + pattern)) for depth in ("", "*/") for pattern in patterns)
        return next((paths[0] for paths in found if paths), None)

    def need(self, *patterns: str) -> Path:
        if path := self.find(*patterns):
            return path
        raise ValueError(f"{self.folder} has no {' or '.join(patterns)}")

    def rows(self, path: Path, *columns: str) -> Iterator[dict[str, str]]:
        """The rows of a table that must have these columns."""
        for _, cells in read_table(path, columns.__contains__, self.encoding):
            if missing := [name for name in columns if name not in cells]:
                raise ValueError(f"{path}: there is no column '{missing[0]}'")
            yield {name: cell.strip() for name, cell in cells.items()}

    def json(self, path: Path) -> Any:
        try:
            return json.loads(path.read_text(self.encoding))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    @cached_property
    def images_by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for folder, _, names in os.walk(self.folder, followlinks=True):
            for name in names:
                if name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith("."):
                    found[stem(name)].append(f"{folder}{os.sep}{name}")
        return dict(found)

    def images(self, *names: str) -> list[str]:
        """Those of the images that are here. Copies are often saved in another format, so the stem is enough."""
        found = []
        for name in names:
            if paths := self.images_by_stem.get(stem(name)):
                exact = PurePosixPath(name).name
                found.append(min(paths, key=lambda path: (not path.endswith(exact), len(path), path)))
        return found
