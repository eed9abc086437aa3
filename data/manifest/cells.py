"""What a manifest's cells may hold.

An error names the column and never the value, which may be a patient's.
"""

import hashlib
import json
import math
import os
import re
import tempfile
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

from ...processing.catalogue import label_key
from .columns import VERSION_COLUMN
from .tables import Cells

VERSION = 1
BOX_SIDES = ("x", "y", "width", "height")
OLDEST = 130
PER_YEAR = {"m": 12, "月": 12, "个月": 12, "w": 52, "d": 365, "天": 365}
UNPACKED = "m3fm-images-"
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n", "-"})
YES_AND_NO = frozenset({"true", "false", "yes", "no", "是", "否"})
PROJECTIONS = {"AP": {"ap", "前后位"}, "PA": {"pa", "后前位"}}
CHOICES: dict[str, dict[str | None, str]] = {
    "split": {
        "train": "train training 训练 训练集",
        "val": "val valid validate validation dev 验证 验证集",
        "test": "test testing 测试 测试集",
    },
    "modality": {
        "cxr": "cxr x_ray xray chest_x_ray radiograph cr dx dr xr"
        " x线 x光 x线片 x光片 胸片 胸部x线 胸部dr 胸部正位 胸部正位片",
        "ct": "ct chest_ct 胸部ct ct平扫 胸部ct平扫",
        "other": "other 其他",
    },
    "view": {
        "frontal": "frontal pa ap ap_supine ap_erect 正位 后前位 前后位",
        "lateral": "lateral lat l ll rl 侧位 左侧位 右侧位",
        None: "axial unknown",
    },
    "sex": {"F": "f female woman 女 女性", "M": "m male man 男 男性", None: "o other u unknown 未知 不详"},
}


def text(value: Any) -> str | None:
    """A cell as trimmed text, or None if it is one of the ways to write an empty cell."""
    if not isinstance(value, str):
        if value is None:
            return None
        if isinstance(value, list | dict):
            return json.dumps(value, ensure_ascii=False, default=str)
        value = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    value = value.strip()
    return None if len(value) < 5 and value.lower() in MISSING else value


def _choice(column: str) -> Callable[[Any], str | None]:
    meanings = {word: meaning for meaning, words in CHOICES[column].items() for word in words.split()}

    def parse(value: Any) -> str | None:
        if (word := text(value)) is None:
            return None
        if label_key(word) not in meanings:
            raise ValueError(f"must be {', '.join(filter(None, CHOICES[column]))} or empty")
        return meanings[label_key(word)]

    return parse


def _items(value: Any, separators: str) -> list[str]:
    parts = value if isinstance(value, list) else re.split(separators, text(value) or "")
    return [item for item in map(text, parts) if item]


def typed_names(value: Any) -> list[str]:
    """The labels in a cell, as they were typed."""
    names = [item for item in _items(value, "[|;,，；、｜\n]") if label_key(item)]
    if any(key.replace("_", "").isdigit() or key in YES_AND_NO for key in map(label_key, names)):
        raise ValueError("must name findings, as in 'effusion|nodule' or 'No Finding', not hold numbers or yes and no")
    return names


def projection(value: Any) -> str | None:
    """`AP` or `PA`, where the cell says which."""
    words = set(label_key(text(value) or "").split("_"))
    found = [name for name, spellings in PROJECTIONS.items() if words & spellings]
    return found[0] if len(found) == 1 else None


def age(value: Any) -> float | None:
    """Years, from a number or from DICOM's form, such as 060Y or 018M."""
    if (written := text(value)) is None:
        return None
    if match := re.fullmatch(
        r"(\d+(?:[.,]\d+)?) ?(y|m|w|d|岁|歲|years?|个?月|天|)", unicodedata.normalize("NFKC", written).lower()
    ):
        years = float(match[1].replace(",", ".")) / PER_YEAR.get(match[2], 1)
        if years <= OLDEST:
            return years
    raise ValueError(f"must be a number of years from 0 to {OLDEST}, or empty")


def boxes(value: Any) -> list[Cells]:
    if (written := text(value)) is None:
        return []
    try:
        found: list[Cells] = [
            {"label": box["label"].strip(), **{side: float(box[side]) for side in BOX_SIDES}}
            for box in json.loads(written)
        ]
    except (ValueError, TypeError, KeyError, AttributeError):
        raise ValueError("must be a JSON list of objects with label, x, y, width and height") from None
    if not all(math.isfinite(box[side]) and 0 <= box[side] <= 1 for box in found for side in BOX_SIDES):
        raise ValueError("must give x, y, width and height as shares of the image's size, from 0 to 1")
    return found


def _version(value: Any) -> None:
    if text(value) not in (None, str(VERSION)):
        raise ValueError(f"is not {VERSION}, the version that this m3fm reads; upgrade m3fm")


@cache
def _unpacked_images() -> "tempfile.TemporaryDirectory[str]":
    """A private folder for images that were stored inside a table. It is removed when the process ends."""
    return tempfile.TemporaryDirectory(prefix=UNPACKED)


def _unpack(image: Cells) -> str | None:
    if not image.get("bytes"):
        return image.get("path")
    if not isinstance(image["bytes"], bytes):
        raise ValueError("can hold an image's bytes in Parquet only")
    suffix = "".join(PureWindowsPath(image.get("path") or "").suffixes[-2:])
    path = Path(_unpacked_images().name, hashlib.sha256(image["bytes"]).hexdigest() + suffix)
    path.write_bytes(image["bytes"])
    return str(path)


def image_paths(value: Any, folder: Path) -> list[str]:
    """Absolute paths. One from another machine's drive is looked for in `folder`, by its longest tail there."""
    if isinstance(value, dict | list):
        listed = value if isinstance(value, list) else [value]
        value = [_unpack(item) if isinstance(item, dict) else item for item in listed]
    paths = []
    for item in _items(value, r"\|"):
        item = item.strip('"').replace("\\", "/")
        if os.name != "nt" and re.match("[A-Za-z]:/|//", item):
            parts = PureWindowsPath(item).parts
            tails = ("/".join(parts[start:]) for start in range(1, len(parts)))
            item = next((tail for tail in tails if (folder / tail).exists()), item)
        paths.append(os.path.normpath(os.path.join(folder, item)))  # noqa: PTH118 - a third of pathlib's time
    return paths


def mask_path(value: Any, folder: Path) -> str | None:
    paths = image_paths(value, folder)
    if len(paths) > 1:
        raise ValueError("must be one path: a mask is of the row's first image")
    return paths[0] if paths else None


PARSERS: dict[str, Callable[[Any], Any]] = {
    "labels": typed_names,
    "absent": typed_names,
    "boxes": boxes,
    "patient": text,
    "age": age,
    "projection": projection,
    VERSION_COLUMN: _version,
    **{column: _choice(column) for column in CHOICES},
}
