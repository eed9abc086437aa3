"""The findings catalogue, `findings.yaml`: the one place that says what a finding is called and what it means."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

from m3fm.processing.catalogue_file import STORED
from m3fm.processing.script import script_language, simplified

Entry = dict[str, Any]
Catalogue = dict[str, Entry]

DEFAULTS: Entry = {"kind": "other", "implies": [], "sided": False, "urgent": False}
KINDS = ("pattern", "diagnosis", "other", "summary", "structure", "site", "qualifier")
NO_FINDING = "no_finding"


@cache
def built_in() -> Catalogue:
    """By name, the most important finding first. Every entry has `names` and the keys of `DEFAULTS`."""
    return {name: DEFAULTS | entry for name, entry in STORED["findings"].items()}


def display_name(catalogue: Catalogue, name: str, lang: str) -> str:
    """What a reader of `lang` calls a finding. A user's own label may have a name in one language only."""
    names = catalogue.get(name, {}).get("names", {})
    return (names.get(lang) or names.get("en") or next(iter(names.values()), None) or [name.replace("_", " ")])[0]


def all_names(entry: Entry) -> list[str]:
    """An entry's names and synonyms, in every language."""
    return [name for names in entry.get("names", {}).values() for name in names]


def implied(name: str, catalogue: Catalogue | None = None) -> list[str]:
    """The more general findings that are there whenever `name` is, however far up.

    >>> implied("nodule")
    ['opacity']
    """
    catalogue = built_in() if catalogue is None else catalogue
    found = [name]
    for finding in found:
        found += [general for general in catalogue.get(finding, {}).get("implies", ()) if general not in found]
    return found[1:]


def lesions(catalogue: Catalogue) -> tuple[str, ...]:
    """The shadows in the lungs: `opacity`, and whatever implies it."""
    return ("opacity", *(name for name in catalogue if "opacity" in implied(name, catalogue)))


def of_kind(*kinds: str) -> tuple[str, ...]:
    return tuple(name for name, entry in built_in().items() if entry["kind"] in kinds)


LESIONS = lesions(built_in())
QUALIFIERS = of_kind("site", "qualifier")


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """A label in lower snake case and simplified characters: the name of a finding that the catalogue lacks."""
    return re.sub(r"[\W_]+", "_", simplified(unicodedata.normalize("NFKC", label).lower())).strip("_")


def _spelling(label: str) -> str:
    """What is left of a label without its letter case and separators, so that `PleuralEffusion` is no new finding."""
    return label_key(label).replace("_", "")


def spellings(catalogue: Catalogue | None = None) -> dict[str, str]:
    """The name of the finding for each way to write it. `resolve` shows how to look a label up."""
    catalogue = built_in() if catalogue is None else catalogue
    table = {_spelling(synonym): name for name, entry in catalogue.items() for synonym in all_names(entry)}
    table |= {_spelling(name): name for name in catalogue}
    return table | {_spelling(word): NO_FINDING for words in STORED[NO_FINDING].values() for word in words}


def look_up(label: str, table: dict[str, str]) -> str | None:
    """`resolve` with a table from `spellings`, for callers with many labels."""
    spelling = _spelling(label)
    singulars = (spelling.removesuffix("s"), spelling.removesuffix("es"), re.sub("ies$", "y", spelling))
    return next((table[form] for form in (spelling, *singulars) if form in table), None)


def resolve(label: str, catalogue: Catalogue | None = None) -> str | None:
    """The finding that a label names, `no_finding` for a normal study, or None if the catalogue lacks it.

    >>> [resolve(label) for label in ("Pleural Effusions", "肺結核", "正常", "Rib Fracture")]
    ['effusion', 'tuberculosis', 'no_finding', None]
    """
    return look_up(label, spellings(catalogue))


def entry_for(label: str) -> tuple[str, Entry]:
    """A name and an entry for a label that the catalogue lacks. Reports will call it what the user did.

    >>> name, entry = entry_for("Rib Fracture")
    >>> name, entry["names"]
    ('rib_fracture', {'en': ['Rib Fracture']})
    """
    if not label_key(label):
        raise ValueError("a label needs a letter or a digit")
    words = unicodedata.normalize("NFC", label).replace("_", " ").split()
    shown = "".join(filter(str.isprintable, " ".join(words)))
    return label_key(label), DEFAULTS | {"names": {script_language(shown): [shown]}, "implies": [], "sided": True}


def with_entries(entries: Catalogue, base: Catalogue | None = None) -> Catalogue:
    """`base`, by default the built-in catalogue, with a user's entries. One that it has already gains their names."""
    merged = dict(built_in() if base is None else base)
    for label, entry in entries.items():
        _check_entry(label, entry)
        name = resolve(label, merged) or label_key(label)
        known = merged.get(name, DEFAULTS | {"names": {}})
        added = entry.get("names") or ({} if name in merged else entry_for(label)[1]["names"])
        for synonym in (label, *all_names({"names": added})):
            if (meaning := resolve(synonym, merged)) == NO_FINDING or meaning not in (None, name):
                raise ValueError(f"catalogue: '{synonym}' already means {meaning}, so it cannot name '{label}'")
        names = {
            lang: list(dict.fromkeys([*added.get(lang, ()), *known["names"].get(lang, ())]))
            for lang in known["names"] | added
        }
        merged[name] = known | entry | {"names": names}
    for name, entry in merged.items():
        if unknown := [general for general in entry["implies"] if general not in merged]:
            raise ValueError(f"catalogue: '{name}' implies '{unknown[0]}', which is no finding in the catalogue")
    return merged


def _check_entry(label: str, entry: Entry) -> None:
    def is_words(value: Any) -> bool:
        return isinstance(value, list) and all(isinstance(word, str) and label_key(word) for word in value)

    keys = ("names", *DEFAULTS)
    if not is_words([label]) or not isinstance(entry, dict) or not entry.keys() <= set(keys):
        raise ValueError(f"catalogue: '{label}' must be a finding's name, with any of the keys {', '.join(keys)}")
    entry = DEFAULTS | {"names": {}} | entry
    rules = {
        "names": (
            isinstance(entry["names"], dict) and all(map(is_words, entry["names"].values())),
            "lists by language, as in {en: [rib fracture], zh: [肋骨骨折]}",
        ),
        "kind": (entry["kind"] in KINDS, f"one of {', '.join(KINDS)}"),
        "implies": (is_words(entry["implies"]), "a list of findings"),
        "sided": (isinstance(entry["sided"], bool), "true or false"),
        "urgent": (isinstance(entry["urgent"], bool), "true or false"),
    }
    for key, (holds, expected) in rules.items():
        if not holds:
            raise ValueError(f"catalogue: '{key}' of '{label}' must be {expected}")
