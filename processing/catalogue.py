"""The findings catalogue, `findings.yaml`: the one place that says what a finding is called and what it means."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml

Entry = dict[str, Any]
Catalogue = dict[str, Entry]

DEFAULTS: Entry = {"kind": "other", "implies": [], "sided": False, "urgent": False}


@cache
def built_in() -> Catalogue:
    """By name, the most important finding first. Every entry has all keys."""
    stored = yaml.safe_load(files("m3fm.processing").joinpath("findings.yaml").read_text("utf-8"))
    return {name: DEFAULTS | entry for name, entry in stored["findings"].items()}


def display_name(catalogue: Catalogue, name: str, lang: str) -> str:
    """What a reader of `lang` calls a finding. A user's own label may have a name in one language only."""
    names = catalogue.get(name, {}).get("names", {})
    return (names.get(lang) or names.get("en") or next(iter(names.values()), None) or [name.replace("_", " ")])[0]
