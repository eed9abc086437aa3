"""Read a whole report, sentence by sentence."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from ...states import State
from ..catalogue import LESIONS, QUALIFIERS, Catalogue, of_kind
from .clause import Clause, read_clause
from .context import check_language
from .scope import CUES_AFTER, CUES_BEFORE
from .sentences import sentences
from .vocabulary import Vocabulary, vocabulary

FINDINGS = tuple(dict.fromkeys(LESIONS + of_kind("pattern", "diagnosis", "other", "structure") + QUALIFIERS))

_LIST_END = frozenset({"verb", "shows", "stop", "suggest", "answer", *CUES_BEFORE})
_OWN_STATEMENT = frozenset(
    {"verb", "shows", "detail", "still", "suggest", "answer", "left_lung", "right_lung", "multiple", "normal", "clear"}
)


def read_findings(text: str, lang: str, catalogue: Catalogue | None = None) -> dict[str, State]:
    """The state of each finding that `text` mentions, in the order of `FINDINGS`.

    With a checkpoint's `catalogue`, the findings that its user added are read by their names, and come last.
    What a stated finding implies is stated too, as `opacity` is with any lung lesion. Qualifiers describe stated lung
    lesions alone, and are `PRESENT` or left out. A finding that is denied in one place and stated in another counts as
    stated.
    """
    check_language(lang)
    terms = vocabulary(lang, catalogue)
    states: dict[str, State] = {}
    for sentence in sentences(text, lang):
        for name, state in _read_sentence(sentence, terms):
            if state > states.get(name, State.UNMENTIONED):
                states[name] = state
    return {name: states[name] for name in (*FINDINGS, *sorted(states)) if name in states}


@lru_cache(maxsize=1 << 16)
def _read_sentence(sentence: str, terms: Vocabulary) -> tuple[tuple[str, State], ...]:
    found: list[tuple[str, State]] = []
    waiting: set[str] = set()  # from clauses like "with blurred margins", which describe a neighbour
    after_lesion = False
    for clause in (clause for part in sentence.split(";") for clause in _read_list(part, terms)):
        stated = [(name, state) for name, state in clause.findings if state > State.ABSENT]
        found += [*clause.findings, *((general, state) for name, state in stated for general in terms.implies[name])]
        waiting |= clause.qualifiers
        if clause.lesion is None and not after_lesion:
            continue
        if clause.lesion is None or any(name in terms.lesions for name, _ in stated):
            found += [(name, State.PRESENT) for name in waiting]
        waiting, after_lesion = set(), clause.lesion is not False
    return tuple(found)


def _read_list(text: str, terms: Vocabulary) -> Iterator[Clause]:
    """Read clauses between commas. In English, a denial or hedge runs on through a list: "no A, B or C"."""
    clauses = [terms.tag(clause.strip()) for clause in text.split(",")]
    listed_on = _leading_to_or(clauses)
    cue, elsewhere, items = None, False, 0
    for tags, listed, closing in zip(clauses, listed_on, _closing_cues(clauses, terms), strict=True):
        ends_long_list = items > 1 and _OWN_STATEMENT.intersection(tags) == {"verb"}  # "no A, B, C is seen"
        goes_on = listed or ends_long_list or _OWN_STATEMENT.isdisjoint(tags)
        if cue is None or not goes_on or terms.lang == "zh":  # whose lists use 、 instead
            cue, items = closing, 0
        items += 1
        clause = read_clause(tags, terms, cue, elsewhere)
        starts_list = "overall" not in tags or any(listed_on)  # unlike "no acute change, emphysema"
        cue, elsewhere = clause.open_cue if starts_list else None, clause.elsewhere
        yield clause


def _leading_to_or(clauses: list[tuple[str, ...]]) -> list[bool]:
    """Whether each clause is an item of a list that ends in "or"."""
    listed = [False]
    for tags in reversed(clauses):
        head = tuple(takewhile(lambda tag: tag not in _LIST_END, tags))
        listed.append("or" in head or (head == tags and listed[-1]))
    return listed[:0:-1]


def _closing_cues(clauses: list[tuple[str, ...]], terms: Vocabulary) -> list[State]:
    """The state that each clause takes from a later one: "A, B and C are not seen", "the effusion, now resolved"."""
    states, state = [], State.PRESENT
    seeks_subject = False
    for tags in reversed(clauses):
        has_cue = any(tag in CUES_BEFORE or tag in CUES_AFTER for tag in tags)
        is_item = terms.lang == "en" and _OWN_STATEMENT.isdisjoint(tags)
        governed = not has_cue and (is_item or seeks_subject)
        states.append(state if governed else State.PRESENT)
        if not governed:
            joined = not {"and", "or"}.isdisjoint(tags if len(clauses) > 2 else tags[1:])
            ends_list = terms.lang == "en" and joined and "verb" not in tags[:-2]
            seeks_subject = has_cue and set(tags) <= {"no_after", "no_either", "verb", "skip"}
            state = CUES_AFTER.get(tags[-1], State.PRESENT) if ends_list or seeks_subject else State.PRESENT
        elif seeks_subject and not terms.findings.isdisjoint(tags):
            state, seeks_subject = State.PRESENT, False
    return states[::-1]
