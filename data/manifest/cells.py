"""What a manifest's columns are called, and what their cells may hold.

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
from functools import cache, lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

from .tables import Cells, snake_case

VERSION = 1
VERSION_COLUMN = "manifest_version"
NO_FINDING = "no_finding"
BOX_SIDES = ("x", "y", "width", "height")
OLDEST = 130
UNPACKED = "m3fm-images-"

# `report_id` and `report_no` number the reports; Indonesian and Norwegian are `ind` and `nor`.
REPORT_COLUMN = re.compile(r"report_(?!(?:id|no|nr|num|uid|url|txt)$)[a-z]{2,3}")
MASK_COLUMN = re.compile(r"\w+_mask")
NO_LANGUAGE = frozenset({"report", "reports", "report_text"})
ALIASES = {
    "images": (
        "image",
        "image_path",
        "image_paths",
        "image_file",
        "file_name",
        "file_names",
        "filename",
        "path",
        "file",
    ),
    "labels": ("label", "finding_labels"),
    "patient": ("patient_id", "patientid", "subject_id"),
    "sex": ("gender",),
    "report_en": ("report_english",),
    "report_zh": ("report_chinese", "report_ch", "report_cn", "report_zh_cn"),
}
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n", "-"})
NORMAL = frozenset({NO_FINDING, "no_findings", "normal", "正常"})
CHOICES: dict[str, dict[str | None, str]] = {
    "split": {"train": "train training", "val": "val valid validate validation dev", "test": "test testing"},
    "modality": {"cxr": "cxr x_ray xray cr dx dr xr", "ct": "ct"},
    "view": {"frontal": "frontal pa ap ap_supine ap_erect", "lateral": "lateral lat l ll rl", None: "axial unknown"},
    "sex": {"F": "f female woman 女", "M": "m male man 男", None: "o other u unknown"},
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
        if snake_case(word) not in meanings:
            raise ValueError(f"must be {', '.join(filter(None, CHOICES[column]))} or empty")
        return meanings[snake_case(word)]

    return parse


def _items(value: Any, separators: str) -> list[str]:
    parts = value if isinstance(value, list) else re.split(separators, text(value) or "")
    return [item for item in map(text, parts) if item]


def label_names(value: Any) -> list[str]:
    names = {snake_case(item) for item in _items(value, "[|;,，；、\n]")} - {""}
    if any(name.replace("_", "").isdigit() or name in ("true", "false", "yes", "no") for name in names):
        raise ValueError("must name findings, as in 'effusion|nodule' or 'No Finding', not hold numbers or yes and no")
    return sorted({NO_FINDING if name in NORMAL else name for name in names})


def age(value: Any) -> float | None:
    """Years, from a number or from DICOM's form, such as 060Y or 018M."""
    if (written := text(value)) is None:
        return None
    if match := re.fullmatch(r"(\d+(?:[.,]\d+)?) ?(y|m|w|d|岁|)", unicodedata.normalize("NFKC", written).lower()):
        years = float(match[1].replace(",", ".")) / {"m": 12, "w": 52, "d": 365}.get(match[2], 1)
        if years <= OLDEST:
            return years
    raise ValueError(f"must be a number of years from 0 to {OLDEST}, or empty")


def boxes(value: Any) -> list[Cells]:
    if (written := text(value)) is None:
        return []
    try:
        found: list[Cells] = [
            {"label": snake_case(box["label"]), **{side: float(box[side]) for side in BOX_SIDES}}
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


PARSERS: dict[str, Callable[[Any], Any]] = {
    "labels": label_names,
    "absent": label_names,
    "boxes": boxes,
    "patient": text,
    "age": age,
    VERSION_COLUMN: _version,
    **{column: _choice(column) for column in CHOICES},
}
COLUMNS = ("images", *PARSERS)


def is_column(name: str) -> bool:
    aliased = any(name in aliases for aliases in ALIASES.values())
    return name in COLUMNS or aliased or name in NO_LANGUAGE or bool(REPORT_COLUMN.fullmatch(name))


@lru_cache(maxsize=256)
def standard_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """Our name for each column. Afterwards `report_*` is always a language, and `row` is free for our use."""
    renamed = {}
    for standard, aliases in ALIASES.items():
        if standard not in names and (alias := next((alias for alias in aliases if alias in names), None)):
            renamed[alias] = standard
    ours = [renamed.get(name, name) for name in names]
    if not any(map(REPORT_COLUMN.fullmatch, ours)) and (bare := NO_LANGUAGE & set(ours)):
        raise ValueError(f"the column '{min(bare)}' needs its language: name it report_en, report_zh or the like")
    taken = [name == "row" or (name.startswith("report_") and not REPORT_COLUMN.fullmatch(name)) for name in ours]
    return tuple(f"extra_{name}" if clash else name for name, clash in zip(ours, taken, strict=True))


def parse_row(cells: Cells, folder: Path) -> Cells:
    """One row of a table as a manifest's record."""
    record = {}
    for name, value in zip(standard_names(tuple(cells)), cells.values(), strict=True):
        try:
            if MASK_COLUMN.fullmatch(name):
                record[name] = next(iter(image_paths(value, folder)), None)
                continue
            record[name] = image_paths(value, folder) if name == "images" else PARSERS.get(name, text)(value)
        except ValueError as error:
            raise ValueError(f"'{name}' {error}") from None
    record.pop(VERSION_COLUMN, None)
    if both := set(record.get("labels", ())) & set(record.get("absent", ())):
        raise ValueError(f"'{min(both)}' is in both 'labels' and 'absent'")
    return record
