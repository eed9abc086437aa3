"""Held-out images with their scores and labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..collators import Collator
from ..context import StageContext
from ..encoder.examples import read_example, width_of
from ..sources import Row
from ..targets import training_targets

RELIABLE_FROM = 8  # pixels across: about the 10 mm from which the model is said to see a lesion on CT


class HeldOut(NamedTuple):
    """
    Arrays of (rows, findings), with NaN for unknown, and each row's patient and source.

    `labelled` is 0 or 1. `targets` adds the recipe's soft targets, and the diseases that a row's source predates. A
    disease that only one set labels would otherwise get that set's prevalence on every image, healthy ones too.
    """

    logits: np.ndarray
    labelled: np.ndarray
    targets: np.ndarray
    patients: np.ndarray
    sources: np.ndarray

    def rows(self, index: np.ndarray) -> "HeldOut":
        return HeldOut(*(values[index] for values in self))

    def finding(self, columns: Sequence[int]) -> "HeldOut":
        """One finding, from one column or several that share a calibration. It has a row for each known target."""
        stacked = HeldOut(
            *(values[:, columns].T.ravel() for values in self[:3]),
            *(np.tile(values, len(columns)) for values in self[3:]),
        )
        return stacked.rows(~np.isnan(stacked.targets))


def _targets(row: Row, run: StageContext) -> dict[str, float]:
    """Nothing of a child, or of a lesion too small to be seen: the model is not offered for those."""
    if not run.model.config.locates_findings:
        return training_targets(row, run.model.config, run.recipe)
    example = read_example(row, run.model.config, run.recipe)
    too_small = "lesion" in example.outlines and 0 < width_of(example.outlines["lesion"]) < RELIABLE_FROM
    return {} if too_small or example.targets.get("child") == 1 else example.targets


def held_out(run: StageContext, rows: list[Row], logits: np.ndarray) -> HeldOut:
    collator, sources = Collator(run), np.array([row["source"] for row in rows])
    targets = collator.vectors([_targets(row | {"split": "val"}, run) for row in rows]).numpy()
    impossible = collator.vectors([dict.fromkeys(run.recipe.sources[source].predates, 0) for source in sources])
    labelled = np.where(np.isin(targets, (0, 1)), targets, np.nan)
    patients = np.array([row["patient"] for row in rows])
    return HeldOut(logits, labelled, np.fmax(targets, impossible.numpy()), patients, sources)
