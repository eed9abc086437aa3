"""Scoring the sheets that readers return."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from ...data.manifest.tables import ENCODING, read_table
from ..metrics.bootstrap import Figures, Resampler, defined_mean, ratio
from ..records import first_fault
from ..rendering.tables import Table, cell, list_text, table_text
from ..summary import Result, summarise
from .sheets import COLUMNS, StudyKey

MARKS = dict.fromkeys(("yes", "y", "1", "true", "helpful", "是", "有帮助"), 1.0)
MARKS |= dict.fromkeys(("no", "n", "0", "false", "not helpful", "否", "无帮助"), 0.0)


def read_key(path: Path) -> StudyKey:
    try:
        return StudyKey.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise ValueError(f"{path} is not a key from `m3fm study export`: {first_fault(error)}") from None


def read_marks(key: StudyKey, sheets: Sequence[Path], encoding: str = ENCODING) -> np.ndarray:
    """[items, readers]: 1 for helpful, 0 for not, NaN for no mark. A row's code says whose it is."""
    places = {code: (i, reader) for i, item in enumerate(key.items) for reader, code in enumerate(item.codes)}
    marks = np.full((len(key.items), key.readers), np.nan)
    for path in sheets:
        marked = False
        for number, cells in read_table(path, COLUMNS.__contains__, encoding):
            if not {"item", "helpful"} <= cells.keys():
                raise ValueError(f"{path}: the columns item and helpful are needed")
            code, mark = str(cells["item"]).strip().upper(), str(cells["helpful"]).strip().lower()
            if not mark:
                continue
            if code not in places:
                raise ValueError(
                    f"{path}: row {number}: the item is not in this key; is the sheet from another export?"
                )
            if mark not in MARKS:
                raise ValueError(f"{path}: row {number}: helpful must be yes, no or empty")
            if not np.isnan(marks[places[code]]):
                raise ValueError(
                    f"{path}: row {number}: this item is already marked; give each reader's own sheet once"
                )
            marks[places[code]], marked = MARKS[mark], True
        if not marked:
            raise ValueError(f"{path}: no report is marked")
    return marks


def score_study(key: StudyKey, marks: np.ndarray, resamples: int = 1000, seed: int = 0) -> Result:
    """A system's rate is the mean over studies of the share of readers who found its report helpful."""
    resampler = Resampler(key.patients, resamples, seed)
    readers = np.flatnonzero(~np.isnan(marks).all(axis=0))
    by_system = {name: np.zeros((len(key.inputs), key.readers)) for name in key.systems}  # no report: not helpful
    for item, own in zip(key.items, marks, strict=True):
        for name in item.systems if item.codes else ():
            by_system[name][item.study] = own

    def mean(values: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(~np.isnan(values))
        return ratio(*resampler.totals(rows, np.column_stack([values[rows], np.ones(len(rows))])).T)

    rates = {name: defined_mean(table[:, readers]) for name, table in by_system.items()}
    figures: Figures = {}
    for name, table in by_system.items():
        figures["systems", name, "helpful"] = mean(rates[name])
        figures |= {("systems", name, f"reader_{r + 1}"): mean(table[:, r]) for r in readers}
    for first, second in combinations(key.systems, 2):
        figures["differences", f"{first} − {second}", "helpful"] = mean(rates[first] - rates[second])
    study = np.array([item.study for item in key.items])
    if len(readers) > 1:
        figures["agreement", "all readers", "alpha"] = krippendorff_alpha(resampler, study, marks)
    for a, b in combinations(readers, 2):
        same, kappa = cohen_kappa(resampler, study, marks[:, a], marks[:, b])
        pair = f"readers {a + 1} and {b + 1}"
        figures |= {("agreement", pair, "same"): same, ("agreement", pair, "kappa"): kappa}

    result = summarise(figures)
    size = {"studies": len(key.inputs), "patients": resampler.size, "readers": len(readers)}
    return {"format_version": 1, **size, **result, "notes": list(_notes(key, marks[:, readers], result))}


def _notes(key: StudyKey, marks: np.ndarray, result: Result) -> Iterator[str]:
    """`marks` are those of the readers who returned a sheet."""
    readers, shown = marks.shape[1], [bool(item.codes) for item in key.items]
    if readers < key.readers:
        yield f"{key.readers - readers} of {key.readers} readers returned no sheet."
    if blank := np.isnan(marks[shown]).sum():
        yield f"{blank} rows have no mark, and are left out."
    if unwritten := sum(len(item.systems) for item in key.items if not item.codes):
        yield f"{unwritten} reports were empty or refused, and count as not helpful."
    if readers < 2:
        yield "Agreement needs two readers."
    if any(None in figures.values() for figures in result.get("agreement", {}).values()):
        yield "Agreement is undefined where readers share no item or all give one mark."


def krippendorff_alpha(resampler: Resampler, study: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """For two categories, over the items with two marks or more."""
    yes, no = (marks == 1).sum(axis=1), (marks == 0).sum(axis=1)
    stats = np.column_stack([yes, no, yes * no / np.maximum(yes + no - 1, 1)]) * (yes + no > 1)[:, None]
    all_yes, all_no, disputed = resampler.totals(study, stats).T
    return 1 - ratio((all_yes + all_no - 1) * disputed, all_yes * all_no)


def cohen_kappa(
    resampler: Resampler, study: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The share of the same marks, and kappa, over the items that both readers marked."""
    both = ~np.isnan(first + second)
    totals = resampler.totals(
        study, np.column_stack([both, first == second, both & (first == 1), both & (second == 1)])
    )
    same, a, b = ratio(totals[:, 1:], totals[:, :1]).T
    chance = a * b + (1 - a) * (1 - b)
    return same, ratio(same - chance, 1 - chance)


def study_text(result: Result) -> str:
    titles = {
        "systems": "Share of reports marked helpful",
        "differences": "Paired differences",
        "agreement": "Agreement",
    }
    parts = [
        "{studies} studies of {patients} patients, {readers} readers. Brackets hold 95% intervals.".format(**result)
    ]
    for section, title in titles.items():
        if nodes := result.get(section):
            keys = list(dict.fromkeys(key for node in nodes.values() for key in node if key != "intervals"))
            rows = [[name, *(cell(node, key) for key in keys)] for name, node in nodes.items()]
            parts.append(table_text(Table(title, ["", *keys], rows)))
    return "\n\n".join(parts + [list_text("Notes", result["notes"])] * bool(result["notes"]))
