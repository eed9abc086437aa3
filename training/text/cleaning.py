"""Make real reports fit to learn from: standard terms, and nothing that the model cannot see.

Use `restrict(standardise(text, lang), lang, allowed)`: the whitelist knows the standard terms only.
"""

import re
from collections.abc import Collection, Iterator
from functools import cache

from ...processing.lexicon import LESIONS, QUALIFIERS, State, mentions_history, read_findings, sections
from ...processing.lexicon.context import check_language
from .cleaning_grammar import Frame, grammar, tidy_sentences
from .corpus_phrases import read_wording

_SENTENCE_END = re.compile(r"\.(?!\d)|。")
_MOST_PIECES = 8  # in one statement; bounds the search
_LONGEST_SENTENCE = 2000  # characters; anything longer is not a sentence, and is dropped


@cache
def _terms(lang: str) -> list[tuple[re.Pattern[str], str]]:
    edge = r"\b" if lang == "en" else ""
    return [(re.compile(f"{edge}(?:{old}){edge}"), new) for old, new in read_wording("cleaning_terms.yaml")[lang]]


def standardise(text: str, lang: str) -> str:
    """Mend typing errors, clumsy terms, tense, capitals and full stops, keeping the findings."""
    check_language(lang)
    text = " ".join(text.split())
    acronyms = {word.lower(): word for word in re.findall(r"\b[A-Z]{2,}\b", text)} if not text.isupper() else {}
    text = text.lower() if lang == "en" else text.replace(" ", "")
    for pattern, standard in _terms(lang):
        text = pattern.sub(standard, text)
    if lang == "en":
        text = re.sub("[a-z]+", lambda word: acronyms.get(word[0], word[0]), text)
    return tidy_sentences(_SENTENCE_END.split(text), lang)


def restrict(text: str, lang: str, allowed: Collection[str]) -> str:
    """Keep only whitelisted statements of `allowed` findings; "" if what is left would mislead.

    It misleads if it changes a finding's state, or loses the fact that the lungs are diseased, the side of
    that disease, or an allowed finding outside the lungs.
    """
    before = read_findings(text, lang)
    sides = {"left_lung", "right_lung"}
    allowed = frozenset(allowed) - (set() if sides <= set(allowed) else sides)  # one side alone would hide the other
    kept = [
        statement
        for section in sections(text.lower())
        for sentence in _SENTENCE_END.split(section)
        if len(sentence) <= _LONGEST_SENTENCE and not mentions_history(sentence, lang)
        for statement in _statements(sentence.strip(), lang, allowed)
    ]
    kept = list(_without_repeats(kept, lang))
    result = tidy_sentences(kept if lang == "en" else ["，".join(kept)], lang)

    after = read_findings(result, lang)
    optional = {*LESIONS, *QUALIFIERS} - sides - {"opacity"}
    needed = {name for name, state in before.items() if state > State.ABSENT and name in allowed} - optional
    if before.get("lucency", State.ABSENT) > State.ABSENT:  # cysts must not leave a report that looks normal
        needed.add("opacity")
    return result if needed <= after.keys() and after.items() <= before.items() else ""


def _without_repeats(statements: list[str], lang: str) -> Iterator[str]:
    """An impression often repeats the findings. A second lesion of the same kind is no repeat."""
    said: set[tuple[str, State]] = set()
    for statement in dict.fromkeys(statements):
        states = read_findings(statement, lang).items()
        if not states <= said or ("opacity", State.PRESENT) in states:
            yield statement
        said |= states


def _statements(sentence: str, lang: str, allowed: frozenset[str]) -> list[str]:
    kept: list[str] = []
    after_lesion = False
    for frame, source, statement in _parse(sentence, lang, allowed):
        if frame and frame.follows:
            if statement and after_lesion and statement not in kept[-1]:
                kept[-1] += statement
        elif statement:
            kept.append(statement)
            after_lesion = read_findings(statement, lang).get("opacity") == State.PRESENT
        elif read_findings(source, lang):  # what follows describes something that was dropped
            after_lesion = False
    return kept


def _parse(sentence: str, lang: str, allowed: frozenset[str]) -> Iterator[tuple[Frame | None, str, str]]:
    """Cut a sentence into the longest statements that fit a frame: (frame, source, cleaned or "")."""
    rules = grammar(lang)
    pieces = rules.pieces.split(sentence)
    start = 0
    while start < len(pieces):
        for end in range(min(start + _MOST_PIECES, len(pieces)), start, -1):
            source = rules.opening.sub("", "".join(pieces[start:end]))
            frame, statement = rules.rewrite(source, allowed)
            if frame:
                break
        yield frame, source, statement
        start = end
