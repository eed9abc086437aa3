"""A site's own wording: the clauses of its reports that say exactly one statement, in words that are all known."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import permutations
from typing import NamedTuple

from ...generation.grammar import Grammar, Node
from ...generation.statements import ABSENT, FINDING_PREFIX, FINDINGS, IMPRESSION, RATIO, SIZE, Statement
from ...observations import ZONES
from ...processing.catalogue import built_in, of_kind
from ...processing.lexicon import State, read_findings
from ...processing.script import simplified
from .check import STATES, misreading, with_sample_values
from .constraint import phrase_table
from .examples import Example, Piece, tidy
from .wording import GROUPS, read_wording, wording

logger = logging.getLogger(__name__)

CLAUSE_END = re.compile(r"[,;:!?，。；：！？\n]|\.(?!\d)")
IMPRESSION_HEADING = re.compile(r"(?:impression|conclusion|诊断意见|影像诊断|印象|结论)\s*[:：]", re.IGNORECASE)
SLOT_PIECES = {
    SIZE: (Piece("{size}", frozenset([SIZE])), Piece(" mm")),
    RATIO: (Piece("{ratio}", frozenset([RATIO])),),
}
LONGEST_CLAUSE = 200


class SiteReport(NamedTuple):
    patient: str
    modality: str
    text: str


@cache
def _patterns(lang: str) -> list[tuple[re.Pattern[str], frozenset[str] | None]]:
    """Each with the parts that it says: none for a link, and None for what is omitted."""
    words = read_wording("site_terms.yaml")[lang]
    table = [(pattern, frozenset(parts.split())) for parts, pattern in words["terms"].items()]
    for name in of_kind(*GROUPS):
        synonyms = [re.escape(own).replace(r"\-", "[ -]") for own in built_in()[name]["names"][lang]]
        table += [(f"{own}(?:e?s)?", frozenset([FINDING_PREFIX + name])) for own in synonyms]
    listed = [(word, frozenset[str]()) for word in [words["links"].replace(" |", "|")]]
    ending = r"(?![\w-])" if lang == "en" else ""
    entries = [*table, *listed, (words["omitted"].replace(" |", "|"), None)]
    return [(re.compile(f"(?:{pattern}){ending}", re.IGNORECASE), says) for pattern, says in entries]


@lru_cache(maxsize=1 << 16)
def cut_clause(clause: str, modality: str, lang: str) -> tuple[Piece, ...] | None:
    """A clause as a sentence of terms and links, or None if it has a word that is not known."""
    words = read_wording("site_terms.yaml")[lang]
    clause = re.sub(words["lobes"]["pattern"], words["lobes"][modality], " ".join(clause.lower().split()))
    clause, start = clause.removeprefix("and "), 0
    pieces: list[Piece] = []
    while start < len(clause):
        if clause[start] == " ":
            pieces, start = [*pieces, Piece(" ")], start + 1
            continue
        matches = [(found, says) for pattern, says in _patterns(lang) if (found := pattern.match(clause, start))]
        if not matches:
            return None
        found, says = max(matches, key=lambda match: match[0].end())
        start = found.end()
        if says is not None:
            pieces += SLOT_PIECES.get(min(says, default=""), [Piece(found[0], says)])
    return tidy([*_with_right_articles(pieces), Piece(words["full_stop"])])


def _with_right_articles(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """Without its adjective, "a small effusion" needs "an"."""
    for place, piece in enumerate(pieces):
        following = "".join(own.text for own in pieces[place + 1 :]).lstrip()
        yield Piece("an" if following.startswith(tuple("aeiou")) else "a") if piece.text in ("a", "an") else piece


def _sentences(report: SiteReport, lang: str, statements: Collection[Statement]) -> Iterator[Example | None]:
    """One for each clause; None where it is left out."""
    sections = IMPRESSION_HEADING.split(simplified(report.text), maxsplit=1)
    for section, text in zip((FINDINGS, IMPRESSION), sections, strict=False):
        whole = read_findings(text, lang)
        for clause in filter(None, map(str.strip, CLAUSE_END.split(text))):
            example = _as_example(clause, section, report.modality, lang)
            yield example if example and example.statement in statements and _stands_alone(example, whole) else None


def _as_example(clause: str, section: str, modality: str, lang: str) -> Example | None:
    """None unless the clause's words are known, say no part twice, and are read by the lexicon as just those parts."""
    pieces = cut_clause(clause, modality, lang) if len(clause) <= LONGEST_CLAUSE else None
    parts = [part for piece in pieces or () for part in piece.says]
    example = Example(Statement(section, modality, frozenset(parts)), lang, pieces or ())
    return example if parts and len(parts) == len(set(parts)) and _reads_rightly(example) else None


def _stands_alone(example: Example, whole: Mapping[str, State]) -> bool:
    """An item cut from a list does not: "no nodule, effusion or mass" has no sentence "Effusion." in it."""
    statement = example.statement
    is_bare = all(piece.says for piece in example.pieces[:-1]) and len(example.pieces[-1].text) == 1
    if is_bare and statement.section == FINDINGS and statement.certainty != ABSENT:
        return False
    return statement.finding is None or whole.get(statement.finding) == STATES[statement.certainty]


@lru_cache(maxsize=1 << 16)
def _reads_rightly(example: Example) -> bool:
    return misreading(example.statement, example.text, example.lang) is None


def site_examples(
    reports: Iterable[SiteReport], lang: str, statements: Collection[Statement], known: Collection[str], least: int
) -> list[Example]:
    """The site's sentences, weighted by count. Each phrase is among the `known`, or is used for `least` patients."""
    counts: Counter[Example | None] = Counter()
    patients: dict[str, set[str]] = defaultdict(set)
    for report in reports:
        for example in _sentences(report, lang, statements):
            counts[example] += 1
            for piece in example.pieces if example else ():
                patients[piece.text].add(report.patient)
    kept = [
        example._replace(weight=count)
        for example, count in counts.items()
        if example and all(piece.text in known or len(patients[piece.text]) >= least for piece in example.pieces)
    ]
    if counts:
        used = sum(example.weight for example in kept)
        logger.info(
            "%s reports: %d of %d clauses are learnt from, in %d wordings", lang, used, counts.total(), len(kept)
        )
    return kept


def extended(examples: Sequence[Example], statements: Sequence[Statement]) -> list[Example]:
    """`examples`, also with fewer details and in each lung and zone, and what their phrases can say of the rest."""
    if not examples:
        return []
    wanted = set(statements)
    for pattern, replacement in read_wording("site_terms.yaml")[examples[0].lang]["details"].items():
        shorter = (_shortened(own, pattern, replacement) for own in examples)
        examples = [*examples, *(own for own in shorter if own and own.statement in wanted)]
    for places in (("left", "right"), ZONES):
        moved = (_moved(own, old, new) for own in examples for old, new in permutations(places, 2))
        examples = [*examples, *(own for own in moved if own and _reads_rightly(own))]
    counts: dict[str, float] = defaultdict(float)
    for example in examples:
        for piece in example.pieces:
            counts[piece.text] += example.weight
    tokens = {text: token for token, text in enumerate(counts)}
    grammar, said = Grammar(phrase_table(examples, 0, tokens.__getitem__)), {own.statement for own in examples}

    def commonest(node: Node) -> Iterator[Piece]:
        while node.choices:
            node = max(node.choices.values(), key=lambda following: counts[following.phrase.text])
            yield Piece(node.phrase.text, node.phrase.says)

    starts = ((own, grammar.start(own)) for own in statements if own not in said)
    further = [Example(own, examples[0].lang, tuple(commonest(start))) for own, start in starts if start]
    return [*examples, *filter(_reads_rightly, further)]


def _shortened(example: Example, pattern: str, replacement: str) -> Example | None:
    statement = example.statement
    clause, count = re.subn(pattern, replacement, with_sample_values(example.text)[:-1].lower())
    shorter = _as_example(clause, statement.section, statement.modality, example.lang) if count else None
    return shorter._replace(weight=example.weight) if shorter and shorter.statement.parts < statement.parts else None


def _moved(example: Example, old: str, new: str) -> Example | None:
    """The sentence with another side or zone."""
    if old not in example.statement.parts:
        return None
    terms = wording()[example.lang]["terms"]
    pieces = [
        Piece(text.lower().replace(terms[old], terms[new]), frozenset([new])) if old in says else Piece(text, says)
        for text, says in example.pieces
    ]
    statement = example.statement._replace(parts=example.statement.parts - {old} | {new})
    return example._replace(statement=statement, pieces=tidy(pieces))
