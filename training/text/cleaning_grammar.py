"""Match one statement against the whitelist in cleaning_grammar.yaml, and write it out with allowed findings only."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from ...processing.lexicon import QUALIFIERS, read_findings
from .corpus_phrases import join, read_wording, site

_LOBES = {"upper_lobe", "middle_lobe", "lower_lobe"}
_QUALIFIER_WORDS = {
    "multiple": re.compile("multiple |多发"),
    "patchy": re.compile("patchy |[斑条]?片状|斑片(?=影|$)"),
    "subpleural": re.compile("subpleural "),
}
_PLURALS = {"opacity": "opacities", "nodule": "nodules", "mass": "masses", "infiltrate": "infiltrates"}
_COUNTABLE = (*_PLURALS, "effusion", "pneumothorax", "hernia")


def tidy_sentences(sentences: Iterable[str], lang: str) -> str:
    """Join sentences, each with its capital and full stop."""
    stripped = [text for sentence in sentences if (text := sentence.strip(" ,;，；"))]
    if lang == "zh":
        return "".join(f"{text}。" for text in stripped)
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in stripped)


@dataclass(frozen=True)
class Frame:
    match: re.Pattern[str]
    say: str
    follows: bool


class Grammar:
    """One language's whitelist."""

    def __init__(self, lang: str) -> None:
        table = read_wording("cleaning_grammar.yaml")[lang]
        self.lang, self.words = lang, table["words"]
        self.pieces, self.opening = self._compile(table["pieces"]), self._compile(table["opening"])
        self.separators, self.site = self._compile(table["separators"]), self._compile(table["site"])
        self.item, self.denied_item = self._compile(table["item"]), self._compile(table["denied_item"])
        self.trims = [(self._compile(old), new) for old, new in table["trim"]]
        self.frames = [Frame(self._compile(f["match"]), f["say"], f.get("follows", False)) for f in table["frames"]]

    def _compile(self, pattern: str) -> re.Pattern[str]:
        while name := re.search("<([A-Z]+)>", pattern):
            pattern = pattern.replace(name[0], self.words[name[1]])
        return re.compile(pattern)

    def rewrite(self, source: str, allowed: frozenset[str]) -> tuple[Frame | None, str]:
        """The first frame that fits `source`, and the statement to keep, which is "" if none of it is allowed."""
        for frame in self.frames:
            if not (match := frame.match.fullmatch(source)):
                continue
            slots = match.groupdict(default="")
            if "site" in slots:
                slots["site"] = self._trim(slots["site"])
                if not self.site.fullmatch(slots["site"]):
                    continue
            if "items" in slots:
                items = [self._trim(item) for item in self.separators.split(slots["items"])]
                if re.search(r"\bor\b|或", slots["items"]) or not all(map(self.item.fullmatch, items)):
                    continue
                many = bool(re.search("both|multiple", source))
                slots |= self._stated(items, allowed, many)
            if "denied" in slots:
                slots["denied"] = self._denied(self.separators.split(slots["denied"]), allowed)
            if "" in (slots.get("items"), slots.get("denied")):
                return frame, ""
            if "site" in slots:
                slots["site"] = self._site(slots["site"], allowed)
            if slots.get("margin"):
                slots["margin"] = f", with {slots['margin']} margins" if "ill_defined" in allowed else ""
            statement = frame.say.format(**slots)
            found = self._reads_of_lesion(statement) if frame.follows else self._reads(statement)
            return frame, statement if found and found <= allowed else ""
        return None, ""

    def _trim(self, text: str) -> str:
        for pattern, replacement in self.trims:
            text = pattern.sub(replacement, text)
        return text

    def _reads(self, text: str) -> set[str]:
        return set(read_findings(text, self.lang))

    def _reads_of_lesion(self, text: str) -> set[str]:
        """The qualifiers that `text` would give to a lesion."""
        return self._reads(f"opacity {text}" if self.lang == "en" else f"阴影，{text}").intersection(QUALIFIERS)

    def _stated(self, items: list[str], allowed: frozenset[str], many: bool) -> dict[str, str]:
        """The allowed items of a list, without disallowed qualifiers or repeats."""
        for name, word in _QUALIFIER_WORDS.items():
            if name not in allowed:
                items = [word.sub("", item) for item in items]
        if self.lang == "zh":
            items = [re.sub("^(多发|)$", r"\1密度增高", item.removesuffix("影")) + "影" for item in items]
        readings = {item: self._reads(item) for item in items}
        readings = {item: found for item, found in readings.items() if found <= allowed}
        # "Patchy opacities and patchy ground-glass opacities" says no more than its second item.
        items = [item for item, found in readings.items() if not any(found < other for other in readings.values())]
        items = list({frozenset(readings[item]): item for item in items}.values())
        if self.lang == "en":
            items = [_inflect(item, many) for item in items]
        plural = len(items) > 1 or any(item.endswith(tuple(_PLURALS.values())) or "areas" in item for item in items)
        return {"items": join(items, self.lang) if items else "", "be": "are" if plural else "is"}

    def _denied(self, items: list[str], allowed: frozenset[str]) -> str:
        """The allowed items of a denial, in the singular. None is trimmed: "no large effusion" admits a small one."""
        items = [item for item in items if self.denied_item.fullmatch(item) and self._reads(item) <= allowed]
        items = [re.sub("(?<=mass)es$|(?<=[ne])s$", "", item) for item in items]
        items = ["pleural effusion" if item == "effusion" else item for item in items]
        return join(list(dict.fromkeys(items)), self.lang, "or") if items else ""

    def _site(self, text: str, allowed: frozenset[str]) -> str:
        """The site as written, or written anew without what is not allowed."""
        found = self._reads_of_lesion(text)
        if found <= allowed:
            return text
        if self.separators.search(text):  # which lobe goes with which side would be lost
            found -= _LOBES
        return site(found & allowed, "ct", self.lang)


def _inflect(item: str, many: bool) -> str:
    head, _, noun = item.rpartition(" ")
    if many and noun in _PLURALS:
        return f"{head} {_PLURALS[noun]}".strip()
    if noun == "consolidation" and head.startswith("multiple"):
        return f"{head} areas of consolidation"
    return f"{'an' if item[0] in 'aeiou' else 'a'} {item}" if noun in _COUNTABLE else item


@cache
def grammar(lang: str) -> Grammar:
    return Grammar(lang)
