"""
Composed reports that keep a trained decoder from forgetting what a site's reports never say, such as a hedge.

Were they replayed whole, any study with one such finding would be reported in the old wording. So where it can be
done, only the sentences that the site lacks are kept, and they follow one of its own reports.
"""

import random
import re
from collections import Counter, defaultdict
from itertools import combinations

from ...processing.lexicon import LANGUAGES, LESIONS, QUALIFIERS, State, read_findings
from ..sources import Row
from .texts import Writings, cut

FEWEST_EXAMPLES = 10  # of a statement, for the decoder to learn the site's wording of it
FEWEST_TOGETHER = 3  # of two findings that one sentence would describe
TRIES = 10
STATEMENT_END = {"en": r"(?<=\. )", "zh": "(?<=[，。])"}


def _stated(text: str, lang: str) -> dict[str, State]:
    return {name: state for name, state in read_findings(text, lang).items() if state >= State.UNCERTAIN}


def _pairs(stated: dict[str, State]) -> list[tuple[str, str]]:
    sure = [name for name, state in stated.items() if state == State.PRESENT and name in LESIONS + QUALIFIERS]
    return list(combinations(sure, 2))


class Replay:
    def __init__(self, writings: Writings) -> None:
        self.writings = writings
        self.counts: Counter[tuple] = Counter()
        self.own: dict[tuple, list[str]] = defaultdict(list)
        for kind, lang, text in writings.examples:
            if lang in LANGUAGES:
                stated = _stated(text, lang)
                self.counts.update((kind, lang, item) for item in [*stated.items(), *_pairs(stated)])
                self.own[kind, lang, stated.get("opacity")].append(text)

    def _lacking(self, row: Row, lang: str) -> tuple[dict[str, State], list[str]]:
        """What a composed report states and the site seldom does, and the site's reports that can say the rest."""
        kind, stated = row["modality"], _stated(row[f"report_{lang}"], lang)
        lacking = dict(item for item in stated.items() if self.counts[kind, lang, item] < FEWEST_EXAMPLES)
        usual = all(self.counts[kind, lang, pair] >= FEWEST_TOGETHER for pair in _pairs(stated))
        return lacking, self.own[kind, lang, stated.get("opacity")] if usual else []

    def needs(self, row: Row, lang: str) -> bool:
        lacking, alike = self._lacking(row, lang)
        return bool(lacking) or len(alike) < FEWEST_EXAMPLES

    def of(self, row: Row, lang: str) -> str:
        """As `Writings.of`."""
        text = self.writings.of(row, lang)
        if "composed" not in row or not text:
            return text
        lacking, alike = self._lacking(row, lang)
        parts = [part for part in re.split(STATEMENT_END[lang], text) if lacking.keys() & _stated(part, lang)]
        extra = re.sub("，$", "。", "".join(parts).strip())
        added = {name: state for name, state in _stated(extra, lang).items() if name != "opacity"}
        if not lacking or not lacking.items() <= added.items() or added.keys() & QUALIFIERS:
            return text
        if len(alike) >= FEWEST_EXAMPLES:
            for own in random.Random(text).sample(alike, TRIES):
                rest = cut(own, lang, lambda clause: added.keys().isdisjoint(read_findings(clause, lang)))
                if rest.endswith((".", "。")) and _stated(rest, lang) == _stated(own, lang):
                    return rest + " " * (lang == "en") + extra
        return text
