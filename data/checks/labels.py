"""Find labels that the catalogue lacks, and that are more likely a slip than a new finding."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from datasets import Dataset

from ...processing.catalogue import NO_FINDING, Catalogue, built_in, label_key, spellings
from ...processing.lexicon import State, read_findings
from ...processing.script import HAN, script_language
from ..manifest.reader import typed_labels
from .faults import Fault, cells

# How alike two spellings must be, from 0 to 1. One wrong character in a Chinese name of four leaves 0.75.
ALIKE = {"en": 0.82, "zh": 0.75}
ALIKE_AMONG_NEW = 0.9
MOST_COMPARED = 500  # labels; a table with more holds free text
ADVICE = "or give it an entry of its own under `catalogue:` in the recipe"


def near_misses(labels: Iterable[str], catalogue: Catalogue | None = None) -> dict[str, str]:
    """The labels, of those that the catalogue lacks, that are nearly one of its names or nearly an earlier label."""
    known, found = spellings(catalogue), {}
    earlier: dict[str, str] = {}
    for label in list(labels)[:MOST_COMPARED]:
        spelling = label_key(label).replace("_", "")
        if close := get_close_matches(spelling, known, 1, ALIKE[script_language(label)]):
            found[label] = known[close[0]]
        elif not HAN.search(label) and (close := get_close_matches(spelling, earlier, 1, ALIKE_AMONG_NEW)):
            if not _differ_on_purpose(label, earlier[close[0]]):
                found[label] = earlier[close[0]]
        else:
            earlier[spelling] = label
    return found


def _differ_on_purpose(first: str, second: str) -> bool:
    """By a number or a lone letter, as "grade 1" and "grade 2" do."""
    marks = [re.findall(r"\d+|\b(?:[a-z]|[ivx]+)\b", label_key(label).replace("_", " ")) for label in (first, second)]
    return marks[0] != marks[1]


def misspelt_labels(dataset: Dataset, catalogue: Catalogue | None = None) -> list[Fault]:
    misses = near_misses(typed_labels(dataset).values(), catalogue)
    messages = {
        label: f"'{label}' is not in the catalogue; did you mean '{meant}'? Correct it"
        for label, meant in misses.items()
    }
    return _faults(dataset, messages)


def narrower_labels(dataset: Dataset, catalogue: Catalogue | None = None) -> list[Fault]:
    """A row labelled "Left effusion" would count as one without an effusion."""
    typed = list(typed_labels(dataset).values())[:MOST_COMPARED]
    misses, messages = near_misses(typed, catalogue), {}
    for label in typed:
        states = read_findings(label.replace("_", " "), script_language(label))
        named = [
            name
            for name, entry in built_in().items()
            if name in states and entry["kind"] in ("pattern", "diagnosis", "other")
        ]
        if named and named != ["opacity"] and label not in misses:
            meant = named[0] if states[named[0]] > State.ABSENT else NO_FINDING
            messages[label] = f"'{label}' would be a new finding, and not count as '{meant}'. Write that instead"
    return _faults(dataset, messages)


def _faults(dataset: Dataset, messages: dict[str, str]) -> list[Fault]:
    rows: dict[str, list[int]] = {label_key(label): [] for label in messages}
    for row, labels in cells(dataset, "labels") if messages else ():
        for label in rows.keys() & labels:
            rows[label].append(row)
    return [Fault("label", f"{text}, {ADVICE}", tuple(rows[label_key(label)])) for label, text in messages.items()]
