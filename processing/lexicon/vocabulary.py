"""Cut a clause into terms, and tag each. The findings' terms come from the catalogue, the others from the language.

A tag is the name of a finding, a site or a qualifier, or one of these:

- `no`, `maybe`, `aside`: what follows is denied, hedged, or not said of this study; with `_after`, what came before;
- `gone`: denies what follows, up to "with"; `no_either`: denies what came before, or else what follows;
- `and`, `or`, `with`, `suggest`: end a phrase; `stop`, `shows`: end the reach of every cue as well;
- `answer`: the colon of "finding: answer";
- `at:<finding>`: an organ of the chest, whose state comes from a `normal` or `abnormal` word; `elsewhere`: any other;
- `gas`: air; `clear`: clear lungs; `lung`: the phrase is about the lungs or the pleura;
- `inside`: the phrase describes the inside of something named before; `in_the`: a known thing may follow;
- `still`: a word of change, which is said only of what is there; `overall`: disease in general;
- `verb`, `detail`: signs that a clause is more than an item of a list; `skip`: nothing.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ..catalogue import QUALIFIERS, Catalogue, all_names, built_in, implied, lesions
from .chinese import CHINESE
from .english import ENGLISH
from .language_terms import Term
from .sentences import plain

Extra = tuple[str, tuple[str, ...], tuple[str, ...]]  # a finding, its names that the package lacks, and what it implies


class Vocabulary:
    """One language's terms, and what the reader must know of the findings that they name."""

    def __init__(self, lang: str, extras: tuple[Extra, ...]) -> None:
        own = {name: entry for name, entry in built_in().items() if entry["kind"] != "summary"}
        catalogue = {name: {"implies": implies} for name, _, implies in extras} | own
        self.lang = lang
        self.lesions = frozenset(lesions(catalogue))
        self.findings = frozenset(catalogue.keys() - QUALIFIERS)
        self.implies = {name: implied(name, catalogue) for name in catalogue}
        self.anywhere = frozenset(name for name, entry in own.items() if entry.get("anywhere"))
        self.shapes = frozenset(name for name in self.anywhere if own[name]["kind"] == "pattern") | {"lucency"}
        self.structures = frozenset(name for name, entry in own.items() if entry["kind"] == "structure")

        language = ENGLISH if lang == "en" else CHINESE
        users = _named(((name, synonym) for name, names, _ in extras for synonym in names), lang)
        terms = [*users, *language.idioms, *_catalogue_terms(own, lang), *language.other_words]
        # The empty group that ends each term tells which one matched, and leaves its first letter quick to test.
        pattern = "|".join(f"(?:{term})()" for _, term in terms)
        pattern = re.sub("<([A-Z]+)>", lambda word: language.words[word[1]], pattern)
        self._pattern = re.compile(rf"(?<!\w)(?=[\w:])(?:{pattern})(?!\w)" if lang == "en" else pattern)
        self._tags = [tags.split() for tags, _ in terms]
        self._hints = {"lung": re.compile(language.chest), "detail": re.compile(language.statement)}

    def tag(self, clause: str) -> tuple[str, ...]:
        """The tags of a plain clause's terms, in order."""
        found = []
        for match in self._pattern.finditer(clause):
            tags = self._tags[(match.lastindex or 0) - 1]
            found += tags
            if tags[0] in self.implies:
                found += [tag for tag, hint in self._hints.items() if hint.search(match[0])]
        return tuple(found)


def vocabulary(lang: str, catalogue: Catalogue | None = None) -> Vocabulary:
    """The package's terms, and the plain names that `catalogue` adds. A checkpoint's patterns are never run."""
    extras = []
    for name, entry in (catalogue or {}).items():
        known = built_in().get(name, {})
        if entry.get("names") != known.get("names") and known.get("kind") != "summary":
            names = tuple(synonym for synonym in all_names(entry) if synonym not in all_names(known))
            extras.append((name, names, tuple(entry.get("implies", ()))))
    return _vocabulary(lang, tuple(extra for extra in extras if extra[1]))


_vocabulary = lru_cache(maxsize=16)(Vocabulary)


def _catalogue_terms(catalogue: Catalogue, lang: str) -> Iterator[Term]:
    """Findings come before organs ("the heart is enlarged", "heart"), and those before sites ("left hilum", "left")."""

    def patterns(names: Iterable[str], key: str, prefix: str = "") -> list[Term]:
        return [(prefix + name, term) for name in names for term in catalogue[name].get(key, {}).get(lang, ())]

    def synonyms(names: Iterable[str]) -> list[Term]:
        """To name a part of the body states nothing. Chinese reports borrow English abbreviations."""
        pairs = [
            (name, synonym)
            for name in names
            if catalogue[name]["kind"] not in ("structure", "site")
            for synonym in all_names(catalogue[name])
            if synonym in catalogue[name]["names"].get(lang, ()) or synonym.isupper()
        ]
        return _named(pairs, lang)

    general = ["opacity", *QUALIFIERS]
    particular = [name for name in catalogue if name not in general]
    yield from patterns(particular, "patterns") + synonyms(particular)
    yield from patterns(particular, "organ", "at:")
    yield from synonyms(general) + patterns(general, "patterns")


def _named(pairs: Iterable[tuple[str, str]], lang: str) -> list[Term]:
    """Terms for plain names, the longest first. In English, their plurals count."""
    terms = []
    for tag, name in sorted(pairs, key=lambda pair: -len(pair[1])):
        if not (term := re.escape(plain(name, lang))):
            continue
        if lang == "en":
            term = f"{term[:-1]}(?:ys?|ies)" if term.endswith("y") else f"{term}(?:e?s)?"
        elif name.isascii():
            term = f"(?<![a-z]){term}(?![a-z])"
        terms.append((tag, term))
    return terms
