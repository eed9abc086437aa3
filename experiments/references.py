"""The studies that a table scores, and their groups."""

from pathlib import Path

import numpy as np

from ..evaluation.assessment import groups_of
from ..evaluation.references import References, cases_of
from ..training.sources import read_rows
from .suite import Data


def references_of(data: Data, root: Path, split: str) -> References:
    """Training rows that share a patient with the scored ones stay, so that the controls profit from a leak too."""
    path = root / data.path
    rows = read_rows(path, data.layout, data.options)
    cases = cases_of(rows, str(path))
    views = list(rows["view"])
    cases = [case for case, view in zip(cases, views, strict=True) if case.files and view != "lateral"]
    for case in cases:
        case.input = Path(case.input).name  # predictions stay valid where the data lies elsewhere
    scored = [case for case in cases if case.split == split and case.has_truth()]
    if not scored:
        raise ValueError(f"{path} has no image with a report or a label in the split '{split}'")
    return References(scored, [case for case in cases if case.split == "train"], split=split)


def group(references: References, name: str | None) -> np.ndarray:
    """A mask of the scored studies: all, a sex, an age band, `label NAME`, `leaked` or `not leaked`."""
    cases = references.cases
    if name is None:
        return np.ones(len(cases), bool)
    if name in ("leaked", "not leaked"):
        known = {case.patient for case in references.train} - {None}
        return np.array([(case.patient in known) == (name == "leaked") for case in cases])
    if name.startswith("label "):
        return np.array([name.removeprefix("label ") in case.labels for case in cases])
    return groups_of(cases).get(name, np.zeros(len(cases), bool))
