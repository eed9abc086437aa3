"""Tell a label that is a slip from one that is a new finding."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from ...processing.catalogue import NO_FINDING, Catalogue, label_key, of_kind, spellings
from ...processing.lexicon import State, read_findings
from ...processing.script import HAN, script_language

# How alike two spellings must be, from 0 to 1. One wrong character in a Chinese name of four leaves 0.75.
ALIKE = {"en": 0.82, "zh": 0.75}
ALIKE_AMONG_NEW = 0.9
MOST_COMPARED = 500  # labels; a table with more holds free text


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


def narrower_names(labels: Iterable[str]) -> dict[str, str]:
    """The labels that hold a finding's name and more, as "Left effusion" does, each with that finding."""
    found = {}
    for label in list(labels)[:MOST_COMPARED]:
        states = read_findings(label.replace("_", " "), script_language(label))
        named = [name for name in of_kind("pattern", "diagnosis", "other") if name in states and name != "opacity"]
        if named:
            found[label] = named[0] if states[named[0]] > State.ABSENT else NO_FINDING
    return found
