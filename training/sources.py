"""Join a recipe's sources into one table of training and validation rows. Test rows are left behind here."""

import hashlib
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from ..checkpoint import load_settings
from ..data.checks.faults import SPLITS
from ..data.checks.manifest import cheap_faults
from ..data.checks.patients import dicom_patients
from ..data.converters.registry import convert, draw_split
from ..data.manifest.cells import UNPACKED
from ..data.manifest.columns import MASK_COLUMN
from ..data.manifest.reader import read_manifest
from ..data.manifest.store import BATCH, as_dataset, spill
from ..processing.catalogue import Catalogue, built_in, with_entries
from .recipe import Recipe, Source

logger = logging.getLogger(__name__)

Row = dict[str, Any]
COLUMNS = (
    "images",
    "labels",
    "absent",
    "boxes",
    "modality",
    "view",
    "patient",
    "split",
    "source",
    "projection",
    "age",
    "typed_labels",
)
MOST_VALIDATION_ROWS = 10_000  # of one source


def column(rows: Dataset, name: str) -> pa.ChunkedArray:
    """Not a copy, and so not for the result of `Dataset.select`, whose table still has every row."""
    return rows.data.column(name)


def equals(rows: Dataset, name: str, value: str) -> np.ndarray:
    return pc.equal(column(rows, name).cast(pa.string()), value).fill_null(False).to_numpy()


def has(rows: Dataset, name: str) -> np.ndarray:
    """Which rows have something in a column of texts or lists."""
    if name not in rows.column_names:
        return np.zeros(len(rows), bool)
    values = column(rows, name)
    lengths = pc.list_value_length(values) if pa.types.is_list(values.type) else pc.binary_length(values)
    return lengths.fill_null(0).to_numpy() > 0


def lists(rows: Dataset, name: str, value: str) -> np.ndarray:
    """Which rows have `value` in a column of lists."""
    values = column(rows, name)
    owners = pc.list_parent_indices(values).filter(pc.equal(pc.list_flatten(values), value))
    return np.isin(np.arange(len(rows)), owners.to_numpy())


def each(rows: Dataset, indices: np.ndarray) -> Iterator[Row]:
    for start in range(0, len(indices), 1024):
        yield from rows.__getitems__(indices[start : start + 1024].tolist())


def _put(rows: Dataset, name: str, values: pa.Array | pa.ChunkedArray) -> Dataset:
    table = rows.data.table
    table = table.drop_columns([name]) if name in table.column_names else table
    return as_dataset(table.append_column(name, values).replace_schema_metadata())


def read_rows(path: Path, layout: str | None, options: dict[str, Any]) -> Dataset:
    """A manifest, or with `layout` a public data set's folder."""
    if not layout and options.keys() - {"encoding", "columns", "catalogue"}:
        raise ValueError(f"{path}: a manifest's options are 'encoding' and 'columns'; the others need a layout")
    return convert(layout, path, **options) if layout else read_manifest(path, **options)


def _read(path: Path, source: Source, recipe: Recipe, catalogue: Catalogue) -> Dataset:
    options: dict[str, Any] = {"encoding": recipe.encoding} | ({} if source.layout else {"catalogue": catalogue})
    rows = read_rows(path, source.layout, options | source.options)
    if faults := [fault for fault in cheap_faults(rows) if fault.kind != "leak" or not recipe.allow_leak]:
        advice = " If the leak is meant, pass --allow_leak true." if any(f.kind == "leak" for f in faults) else ""
        raise ValueError(f"{path}: {faults[0]} ({len(faults)} in all; `m3fm data check` lists them).{advice}")
    if unknown := [name for name in [*source.where, *source.drop] if name not in rows.column_names]:
        raise ValueError(f"{path} has no column '{unknown[0]}'")
    return rows


def _patients(rows: Dataset, path: Path) -> pa.DictionaryArray:
    named = column(rows, "patient")
    if named.null_count:
        named = pc.coalesce(named, pa.array([min(ids, default=None) for ids in dicom_patients(rows)], pa.string()))
    if named.null_count:
        logger.warning("%s: %d rows name no patient, so each counts as another patient", path, named.null_count)
        numbers = pa.array(np.arange(len(rows))).cast(pa.string())
        named = pc.coalesce(named, pc.binary_join_element_wise("row", numbers, " "))
    return named.combine_chunks().dictionary_encode()


def _splits(rows: Dataset, patients: pa.DictionaryArray, seed: int, val_share: float) -> pa.Array:
    """A row without a split takes its patient's, which is drawn if no row gives it."""
    names, owners = pa.array(SPLITS), patients.indices.to_numpy()
    given = pc.index_in(column(rows, "split"), names).fill_null(-1).to_numpy()
    known = np.full(len(patients.dictionary), -1, np.int8)
    known[owners[given >= 0]] = given[given >= 0]
    for owner in np.flatnonzero(known < 0):
        known[owner] = SPLITS.index(draw_split(patients.dictionary[owner].as_py(), seed, False, val_share))
    return names.take(np.where(given >= 0, given, known[owners]))


def _share_of_patients(among: np.ndarray, patients: pa.DictionaryArray, fraction: float, seed: int) -> np.ndarray:
    """A smaller share is part of a larger one, whatever the order of the rows."""
    owners = patients.indices.to_numpy()
    everyone = np.unique(owners[among])
    everyone = everyone[pc.sort_indices(patients.dictionary.take(everyone)).to_numpy()]
    chosen = np.random.default_rng(seed).permutation(everyone)[: max(1, round(fraction * len(everyone)))]
    return among & np.isin(owners, chosen)


def _load(source: Source, number: int, recipe: Recipe, data: Path, catalogue: Catalogue) -> Iterator[pa.Table]:
    path = data / source.path
    rows = _read(path, source, recipe, catalogue)
    patients = _patients(rows, path)
    rows = _put(rows, "split", _splits(rows, patients, recipe.seed, source.val_share))
    rows = _put(rows, "patient", pc.binary_join_element_wise(source.path, patients.dictionary_decode(), ":"))
    rows = _put(rows, "source", pa.repeat(number, len(rows)))
    rows = _put(rows, "modality", column(rows, "modality").fill_null(pa.scalar(source.modality, pa.string())))
    if column(rows, "modality").null_count:
        raise ValueError(f"{path}: some rows have no modality; add the column, or pass --sources.{number}.modality cxr")

    wanted = np.ones(len(rows), bool)
    for name, present in source.labelled.items():
        wanted &= lists(rows, "labels" if present else "absent", name)
    kept = wanted & equals(rows, "split", "train")
    for name, value in source.where.items():
        kept &= equals(rows, name, value)
    if source.fraction < 1:
        kept = _share_of_patients(kept, patients, source.fraction, recipe.seed)
    if not kept.any():
        raise ValueError(f"{path}: no row is left to train on")
    validation = np.random.default_rng(recipe.seed).permutation(np.flatnonzero(wanted & equals(rows, "split", "val")))
    validation = validation[:MOST_VALIDATION_ROWS]
    logger.info("%s: %d rows to train on, %d to validate on", path, kept.sum(), len(validation))
    kept[validation] = True

    for name in source.drop:
        rows = _put(rows, name, pa.nulls(len(rows), column(rows, name).type))
    names = [*COLUMNS, *(f"{start}_{lang}" for start in ("report", "translated") for lang in recipe.languages)]
    names += [name for rule in source.soft_targets for name in rule.where]
    kept_names = [name for name in rows.column_names if name in names or MASK_COLUMN.fullmatch(name)]
    table = rows.data.table.select(kept_names).replace_schema_metadata()
    for start in range(0, len(table), BATCH):
        part = table.slice(start, BATCH).filter(kept[start : start + BATCH])
        yield _row_a_view(part) if source.views == "all" else part


def _row_a_view(studies: pa.Table) -> pa.Table:
    """Each view meets its study's report and labels, laterals too. Boxes are of the first."""
    rows = [
        study | {"images": images, "view": None, "boxes": [] if place else study["boxes"]}
        for study in studies.to_pylist()
        for place, images in enumerate([[image] for image in study["images"] or ()] or [[]])
    ]
    return pa.Table.from_pylist(rows, studies.schema)


def _catalogue_of(init: str | None) -> Catalogue:
    """A label that the starting model was taught keeps its meaning, under any of its names."""
    return load_settings(None if init == "default" else init).get("catalogue", {}) if init else {}


def load_sources(recipe: Recipe, data: Path) -> Dataset:
    """The rows, memory-mapped. `source` is a row's place in `recipe.sources`."""
    catalogue = with_entries(recipe.catalogue, built_in() | _catalogue_of(recipe.init))
    sources = (_load(source, number, recipe, data, catalogue) for number, source in enumerate(recipe.sources))
    return as_dataset(spill(part for parts in sources for part in parts))


def fingerprint(rows: Dataset) -> str:
    """A hash of the rows' content, to tell whether a run resumes on the same data."""
    digest = hashlib.sha256()
    for batch in rows.iter(BATCH):
        # Each process unpacks a table's embedded images into a folder of its own, and names them by their content.
        digest.update(re.sub(rf"{UNPACKED}\w+", "", repr(batch)).encode())
    return digest.hexdigest()
