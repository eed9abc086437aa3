"""Turn a public data set, as its publisher lays it out, into a manifest that is split by patient."""

import hashlib
import inspect
import logging
import re
import tarfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from datasets import Dataset

from ..manifest.cells import PARSERS
from ..manifest.columns import REPORT_COLUMN
from ..manifest.store import to_dataset
from ..manifest.tables import ENCODING, Cells
from . import chexpert, figures, labelled, reported
from .folder import TRAIN_OR_VAL, DatasetFolder, details, stem

logger = logging.getLogger(__name__)

CONVERTERS: dict[str, Callable[..., Iterator[Cells]]] = {
    "chexpert": chexpert.chexpert,
    "cov_ctr": reported.cov_ctr,
    "covid_19_ct": reported.covid_19_ct,
    "covid_19_ct_cxr": figures.covid_19_ct_cxr,
    "covid_cxr": labelled.covid_cxr,
    "mimic_cxr": chexpert.mimic_cxr,
    "nih": labelled.nih,
    "open_i": reported.open_i,
    "rsna": labelled.rsna,
    "shenzhen": labelled.shenzhen,
    "siim_acr": labelled.siim_acr,
}
VAL_SHARE, TEST_SHARE = 0.1, 0.2


def convert(
    layout: str, folder: Path, *, seed: int = 0, published_split: bool = False, encoding: str = ENCODING, **options: Any
) -> Dataset:
    """Read `folder` into the form that `read_manifest` gives. `layout` names a public set, in `CONVERTERS`.

    A `splits.csv` in the folder decides patients and splits. Without one, the publisher's split is used if it is by
    patient, and otherwise one is drawn with `seed`. `published_split` uses COV-CTR's own split, which leaks.
    `options` are those of the set's converter.
    """
    if layout not in CONVERTERS:
        raise ValueError(f"there is no converter for '{layout}'; choose from {', '.join(CONVERTERS)}")
    if published_split and layout != "cov_ctr":
        raise ValueError(f"the converter for {layout} has no option 'published_split'")
    _check_options(layout, options)
    source = DatasetFolder(Path(folder), encoding)
    left_out: Counter[str] = Counter()

    def finished() -> Iterator[Cells]:
        records = _usable(CONVERTERS[layout](source, **options), left_out)
        if (source.folder / "splits.csv").is_file():
            records = _listed(records, source, left_out)
        row = 1  # the header's, once written
        for row, record in enumerate(records, 2):
            split = record["published_split"] if published_split else record.get("split")
            if split in (None, TRAIN_OR_VAL):
                split = draw_split(record["patient"], seed, with_test=split is None)
            yield record | {"row": row, "split": split}
        for reason, count in left_out.items():
            logger.warning("%s: left out %d %s %s", folder, count, "row" if count == 1 else "rows", reason)
        if row == 1:
            raise ValueError(f"{folder} holds no image or report of {layout}")

    try:
        return to_dataset(finished())
    except ValueError as error:
        named = str(error).startswith((str(source.folder), str(folder)))
        raise ValueError(str(error) if named else f"{folder}: {error}") from error
    except (LookupError, TypeError, AttributeError, EOFError, tarfile.TarError) as error:
        raise ValueError(f"{folder} is damaged, or is not laid out as {layout} is published: {error!r}") from error


def draw_split(patient: str, seed: int, with_test: bool = True, val_share: float = VAL_SHARE) -> str:
    """A split that depends on the patient and the seed alone, so more data moves nobody."""
    draw = int.from_bytes(hashlib.sha256(f"{seed}:{patient}".encode()).digest()[:8]) / 2**64
    if draw < val_share:
        return "val"
    return "test" if with_test and draw < val_share + TEST_SHARE else "train"


def _check_options(layout: str, options: Cells) -> None:
    _, *parameters = inspect.signature(CONVERTERS[layout]).parameters.values()
    allowed = {parameter.name: parameter.annotation for parameter in parameters}
    for name, value in options.items():
        if name not in allowed:
            raise ValueError(f"the converter for {layout} has no option '{name}'")
        if get_origin(allowed[name]) is Literal and value not in get_args(allowed[name]):
            raise ValueError(f"'{name}' must be one of {', '.join(get_args(allowed[name]))}")


def _usable(records: Iterable[Cells], left_out: Counter[str]) -> Iterator[Cells]:
    for record in records:
        if record["images"] or any(value for name, value in record.items() if REPORT_COLUMN.fullmatch(name)):
            yield record
        else:
            left_out["with neither an image here nor a report"] += 1


def _listed(records: Iterable[Cells], source: DatasetFolder, left_out: Counter[str]) -> Iterator[Cells]:
    """Take patient and split, and sex, age and half if they are there, from the folder's `splits.csv`."""
    path = source.folder / "splits.csv"
    rows = {}
    for row in source.rows(path, "image", "patient", "split"):
        rows[stem(row["image"])] = rows[re.split(r"[/\\]", row["image"])[-1]] = row
    for record in records:
        names = [Path(image).name for image in record["images"]]
        listed = next((rows[name] for name in [*names, *map(stem, names)] if name in rows), None)
        if listed is None:
            left_out["that splits.csv does not list"] += 1
            continue
        try:
            record["split"] = PARSERS["split"](listed["split"])
        except ValueError as error:
            raise ValueError(f"{path}: 'split' {error}") from None
        record["patient"] = listed["patient"] or record["patient"]
        record |= details(**{name: listed[name] for name in ("sex", "age") if listed.get(name)})
        yield record | ({"half": listed["half"] or None} if "half" in listed else {})
