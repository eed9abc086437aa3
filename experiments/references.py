"""The studies that a table scores, and their groups."""

from pathlib import Path

import numpy as np

from ..evaluation.assessment import groups_of
from ..evaluation.references import References, cases_of
from ..training.converters import convert
from ..training.manifest import read_manifest
from .workspace import Workspace


def references_of(space: Workspace, name: str) -> References:
    """Training rows that share a patient with the scored ones stay, so that the controls profit from a leak too."""
    data = space.suite.data[name]
    path = space.data / data.path
    rows = convert(data.layout, path, **data.options) if data.layout else read_manifest(path, **data.options)
    cases = cases_of(rows, str(path))
    views = list(rows["view"])
    cases = [case for case, view in zip(cases, views, strict=True) if case.files and view != "lateral"]
    for case in cases:
        case.input = Path(case.input).name  # predictions stay valid where the data lies elsewhere
    scored = [case for case in cases if case.split == space.split and case.has_truth()]
    if not scored:
        raise ValueError(f"{path} has no image with a report or a label in the split '{space.split}'")
    return References(scored, [case for case in cases if case.split == "train"], split=space.split)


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
