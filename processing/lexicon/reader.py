"""Read a whole report, sentence by sentence."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from .clause import CUES_AFTER, CUES_BEFORE, LESIONS, OTHERS, QUALIFIERS, Clause, State, read_clause, tag_clause
from .context import check_language

FINDINGS: tuple[str, ...] = LESIONS + OTHERS + QUALIFIERS

# English reports wrap their lines in mid-sentence, so only a blank line ends one.
_SENTENCE_END = {"en": re.compile(r"\.(?!\d)|(?<!\d)\.|[!?]|\n[^\S\n]*\n"), "zh": re.compile(r"\.(?!\d)|[。!\n]")}
_LIST_END = frozenset({"verb", "no", "maybe", "stop", "suggest"})
_OWN_STATEMENT = frozenset({"verb", "detail", "suggest", "left_lung", "right_lung", "multiple", "normal", "clear"})


def read_findings(text: str, lang: str) -> dict[str, State]:
    """The state of each finding that `text` mentions, in the order of `FINDINGS`.

    `opacity` is stated whenever a lung lesion is. Qualifiers describe stated lung lesions alone, and are
    `PRESENT` or left out. A finding that is denied in one place and stated in another counts as stated.
    """
    check_language(lang)
    states: dict[str, State] = {}
    for sentence in _SENTENCE_END[lang].split(unicodedata.normalize("NFKC", text).lower()):
        for name, state in _read_sentence(sentence, lang):
            if state > states.get(name, State.UNMENTIONED):
                states[name] = state
    return {name: states[name] for name in FINDINGS if name in states}


@lru_cache(maxsize=1 << 16)
def _read_sentence(sentence: str, lang: str) -> tuple[tuple[str, State], ...]:
    if lang == "en":
        sentence = " ".join(sentence.replace("-", " ").replace("/", " or ").split())
    else:
        sentence = "".join(sentence.replace("?", "待排;").split())
    found: list[tuple[str, State]] = []
    waiting: set[str] = set()  # from clauses like "with blurred margins", which describe a neighbour
    after_lesion = False
    for clause in (clause for part in sentence.split(";") for clause in _read_list(part, lang)):
        found += clause.findings
        lesions = [state for name, state in clause.findings if name in LESIONS and state > State.ABSENT]
        waiting |= clause.qualifiers
        if clause.lesion is None and not after_lesion:
            continue
        if lesions:
            found.append(("opacity", max(lesions)))
        if lesions or clause.lesion is None:
            found += [(name, State.PRESENT) for name in waiting]
        waiting, after_lesion = set(), clause.lesion is not False
    return tuple(found)


def _read_list(text: str, lang: str) -> Iterator[Clause]:
    """Read clauses between commas. In English, a denial or hedge runs on through a list: "no A, B or C"."""
    clauses = [tag_clause(clause.strip(), lang) for clause in text.split(",")]
    if lang == "zh":  # its lists have a comma of their own
        yield from (read_clause(tags, lang) for tags in clauses)
        return
    leads_to_or = [False] * (len(clauses) + 1)
    for i, tags in reversed(list(enumerate(clauses))):
        head = tuple(takewhile(lambda tag: tag not in _LIST_END, tags))
        leads_to_or[i] = "or" in head or (head == tags and leads_to_or[i + 1])
    cue = None
    for tags, listed, default in zip(clauses, leads_to_or, _closing_cues(clauses), strict=False):
        if cue is None or not (listed or _OWN_STATEMENT.isdisjoint(tags)):
            cue = default
        clause = read_clause(tags, lang, cue)
        cue = clause.open_cue
        yield clause


def _closing_cues(clauses: list[tuple[str, ...]]) -> list[State]:
    """The state that each clause takes from the end of its list: "A, B and C are not seen"."""
    states, state = [], State.PRESENT
    for tags in reversed(clauses):
        bare = _OWN_STATEMENT.isdisjoint(tags) and not any(tag in CUES_BEFORE or tag in CUES_AFTER for tag in tags)
        states.append(state if bare else State.PRESENT)
        if not bare:
            ends_list = not {"and", "or"}.isdisjoint(tags[1:])
            state = CUES_AFTER.get(tags[-1], State.PRESENT) if ends_list else State.PRESENT
    return states[::-1]
