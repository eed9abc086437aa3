"""
A new language's sentences, from translations of the English corpus.

No lexicon reads such a language. The word that says a part is found by counting: "rechten" comes with `right`.
"""

import logging
import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest

from ...generation.statements import POSSIBLE, SHADOW, SLOTS, Statement
from ...observations import SIDES, ZONES
from ..text.vocabulary import words
from .check import SAMPLE_VALUES, with_sample_values
from .examples import Example, Piece, tidy
from .wording import corpus

logger = logging.getLogger(__name__)

HEADINGS = ("Findings", "Impression")
NEED_THEIR_OWN_WORD = frozenset([*SIDES, *ZONES, POSSIBLE])
LEAST_PURITY = 0.9  # the share of a word's sentences that have a part, for the word to mean that part
FEWEST_USES = 5
STEM_LETTERS = 5  # so that "rechten" and "rechts" count as one word
SLOT = re.compile(f"(\\{{(?:{'|'.join(SLOTS)})\\}})")

Pair = tuple[str, str, str]  # modality, English and translation


def sentences_to_translate(statements: Sequence[Statement], count: int) -> list[tuple[str, str]]:
    """Modality and English: the headings, each kind of statement at its barest, and then the kinds in turn."""
    kinds: dict[tuple[str, str, bool], list[Example]] = defaultdict(list)
    for example in corpus(statements, "en"):
        if example.weight == 1:
            kinds[example.statement.topic, example.statement.certainty, SHADOW in example.statement.parts].append(
                example
            )
    for own in kinds.values():
        random.Random(0).shuffle(own)
        own.insert(0, min(own, key=lambda example: len(example.statement.parts)))
    in_turn = (example for turn in zip_longest(*kinds.values()) for example in turn if example)
    rows = dict.fromkeys((own.statement.modality, with_sample_values(own.text)) for own in in_turn)
    return list(islice([*((statements[0].modality, heading) for heading in HEADINGS), *rows], count))


def translated_headings(pairs: Sequence[Pair]) -> list[str]:
    translations = {english: text.strip(" .:。：") for _, english, text in pairs}
    return [translations.get(heading) or heading for heading in HEADINGS]


def translated_examples(pairs: Sequence[Pair], lang: str, statements: Sequence[Statement]) -> list[Example]:
    """Only translations of the corpus are read, so no patient's text enters. Those that seem wrong are left out."""
    meanings: dict[tuple[str, str], list[Statement]] = defaultdict(list)
    for example in corpus(statements, "en"):
        meanings[example.statement.modality, with_sample_values(example.text)].append(example.statement)
    known = [(own, text) for modality, english, text in pairs for own in meanings.get((modality, english.strip()), ())]
    if not known:
        raise ValueError(
            f"no report_{lang} translates a sentence of this model: translate what `m3fm data compose` writes for it"
        )
    cut = [(statement, own) for statement, text in known if (own := _words_and_slots(text, statement))]
    counts = _Counts(cut)
    examples = [Example(statement, lang, pieces) for statement, own in cut if (pieces := counts.pieces(statement, own))]
    logger.info("%s: %d of %d translations are learnt from", lang, len(examples), len(known))
    return examples


def _words_and_slots(text: str, statement: Statement) -> list[str]:
    """Empty if the translation has lost a number or name, has another number, or has a broken character."""
    for slot in statement.parts.intersection(SLOTS):
        value = re.escape(SAMPLE_VALUES[slot]).replace(r"\.", "[.,]")
        text, count = re.subn(rf"(?<!\d){value}(?!\d)", f"{{{slot}}}", text)
        if count != 1:
            return []
    if re.search(r"[\d\ufffd]", text):
        return []
    return [word for part in SLOT.split(text.strip()) for word in ([part] if SLOT.match(part) else words(part))]


class _Counts:
    """How often each word comes with each part."""

    def __init__(self, sentences: Iterable[tuple[Statement, list[str]]]) -> None:
        self.uses: Counter[str] = Counter()
        self.parts: Counter[str] = Counter()
        self.together: Counter[tuple[str, str]] = Counter()
        self.total = 0
        for statement, own in sentences:
            keys = {_key(word) for word in own}
            self.total += 1
            self.uses.update(keys)
            self.parts.update(statement.parts)
            self.together.update((key, part) for key in keys for part in statement.parts)

    def purity(self, word: str, part: str) -> float:
        return self.together[_key(word), part] / self.uses[_key(word)]

    def means(self, word: str, part: str) -> bool:
        return self.uses[_key(word)] >= FEWEST_USES and self.purity(word, part) >= LEAST_PURITY

    def association(self, word: str, part: str) -> float:
        return (self.purity(word, part) - self.parts[part] / self.total) * math.log1p(self.together[_key(word), part])

    def pieces(self, statement: Statement, own: list[str]) -> tuple[Piece, ...]:
        """Empty if a side, zone or hedge has no word, or if there is also a word for another."""
        meant = {part for part in NEED_THEIR_OWN_WORD for word in own if self.means(word, part)}
        if meant - statement.parts and not statement.parts.isdisjoint(NEED_THEIR_OWN_WORD):
            return ()
        says = [set[str]() for _ in own]
        for part in statement.parts:
            places = list(self.candidates(own, part))
            if not places:
                return ()
            says[max(places, key=lambda place: self.association(own[place], part))].add(part)
        return tidy(Piece(word, frozenset(parts)) for word, parts in zip(own, says, strict=True))

    def candidates(self, own: list[str], part: str) -> Iterator[int]:
        for place, word in enumerate(own):
            if part in SLOTS:
                fits = word == f"{{{part}}}"
            else:
                fits = self.means(word, part) if part in NEED_THEIR_OWN_WORD else _key(word).isalpha()
            if fits:
                yield place


def _key(word: str) -> str:
    return word.strip().lower()[:STEM_LETTERS]
