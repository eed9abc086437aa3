"""Read one clause of a report: cut it into tagged terms, then settle what each cue and qualifier belongs to.

A term's tags are names of findings or qualifiers, or:

- `no`, `maybe`: deny or hedge what follows; `no_after`, `maybe_after`: what came before;
- `and`, `or`, `suggest`: end a phrase; `stop`: ends the reach of every cue as well;
- `at:<finding>`: a place outside the lungs, whose state comes from a `normal` or `abnormal` word;
- `shadow`: a lesion of no stated type; `gas`: air; `clear`: clear lungs; `lung`: a place in the lungs;
- `inside`: the phrase describes the inside of something named before;
- `verb`, `detail`: signs that a clause is more than an item of a list; `skip`: nothing.
"""

import re
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, lru_cache

from .chinese import TERMS as CHINESE_TERMS
from .english import TERMS as ENGLISH_TERMS


class State(IntEnum):
    """What a report says of a finding. Of two mentions, the greater stands."""

    UNMENTIONED = 0
    ABSENT = 1
    UNCERTAIN = 2
    PRESENT = 3


LESIONS = (
    *("opacity", "ground_glass", "consolidation", "nodule", "mass", "linear_opacity", "reticular", "cavity"),
    *("atelectasis", "infiltration", "pneumonia", "edema", "fibrosis", "tuberculosis", "covid_19"),
)
OTHERS = (
    *("emphysema", "increased_markings", "lucency", "granuloma", "congestion", "cardiomegaly", "effusion"),
    *("pneumothorax", "pleural_thickening", "hernia", "lymph_nodes", "airways", "mediastinum", "hila", "vessels"),
    *("pericardium", "diaphragm", "bones", "chest_wall", "devices"),
)
QUALIFIERS = (
    *("left_lung", "right_lung", "upper_lobe", "middle_lobe", "lower_lobe"),
    *("subpleural", "patchy", "multiple", "ill_defined"),
)

_NAMED = frozenset(LESIONS + OTHERS)
_SHAPES = frozenset({"opacity", "nodule", "mass", "linear_opacity", "cavity", "lucency"})  # seen anywhere in the body
_IN_LUNG = frozenset({"lung", "subpleural"})
_SPECIFIC = frozenset({"cardiomegaly", "effusion", "pleural_thickening", "increased_markings", ""})  # not any fault
_SIGNS = _NAMED | {"shadow", "gas", "clear"}
CUES_BEFORE = {"no": State.ABSENT, "maybe": State.UNCERTAIN}
CUES_AFTER = {"no_after": State.ABSENT, "maybe_after": State.UNCERTAIN}


@dataclass
class _Phrase:
    state: State
    tags: set[str] = field(default_factory=set)

    @property
    def places(self) -> list[str]:
        return sorted(tag[3:] for tag in self.tags if tag.startswith("at:"))

    def findings(self) -> dict[str, State]:
        names = self.tags & _NAMED
        if "gas" in self.tags:
            names.add("pneumothorax" if "at:effusion" in self.tags else "lucency")
        if names & {"lucency", "pneumothorax"}:  # a strip of air is no opacity
            names.discard("linear_opacity")
        if "shadow" in self.tags and not names and "inside" not in self.tags:
            names.add("opacity")
        if self.places and names & _SHAPES and not self.tags & _IN_LUNG:
            names = names - _SHAPES or {p for p in self.places if p == "effusion" or p not in _SPECIFIC}
        return ({"opacity": State.ABSENT} if "clear" in self.tags else {}) | dict.fromkeys(names, self.state)


@dataclass(frozen=True)
class Clause:
    """`lesion` says whether the clause ends on a stated lung lesion; it is None if the clause has no subject."""

    findings: tuple[tuple[str, State], ...]
    qualifiers: frozenset[str]
    lesion: bool | None
    open_cue: State | None  # a denial or hedge that a list may carry past the comma


@cache
def _scanner(lang: str) -> tuple[re.Pattern[str], list[tuple[str, ...]]]:
    terms = ENGLISH_TERMS if lang == "en" else CHINESE_TERMS
    # The empty group that ends each term tells which one matched, and leaves its first letter quick to test.
    pattern = "|".join(f"(?:{term})()" for _, term in terms)
    return re.compile(rf"\b(?=\w)(?:{pattern})\b" if lang == "en" else pattern), [tuple(t.split()) for t, _ in terms]


@lru_cache(maxsize=1 << 16)
def tag_clause(clause: str, lang: str) -> tuple[str, ...]:
    """The tags of a normalised clause's terms, in order."""
    pattern, tags = _scanner(lang)
    return tuple(tag for match in pattern.finditer(clause) for tag in tags[(match.lastindex or 0) - 1])


def _split(tags: tuple[str, ...], state: State) -> tuple[list[list[_Phrase]], State | None]:
    """Group the tags into statements of phrases, each phrase with the state that the cues give it."""
    statements = [[_Phrase(state)]]
    reach = 0  # the first phrase that a trailing cue governs
    is_open = state != State.PRESENT
    for tag in tags:
        phrases = statements[-1]
        last = phrases[-1]
        if tag == "stop":
            statements.append([_Phrase(State.PRESENT)])
            reach, is_open = 0, False
        elif tag in CUES_BEFORE:
            # "No opacity suspicious for pneumonia" denies both.
            state = min(CUES_BEFORE[tag], last.state)
            if last.tags & _SIGNS or "normal" in last.tags:
                phrases.append(_Phrase(state))
            phrases[-1].state, reach, is_open = state, len(phrases) - 1, True
        elif tag in CUES_AFTER:
            for phrase in phrases[reach:]:
                phrase.state = CUES_AFTER[tag]
            phrases.append(_Phrase(State.PRESENT))
            reach, is_open = len(phrases) - 1, False
        elif tag in ("and", "or", "suggest"):
            if tag == "or" and last.tags & _NAMED:
                last.state = min(last.state, State.UNCERTAIN)
            phrases.append(_Phrase(last.state))
            reach = len(phrases) - 1 if tag == "suggest" else reach
        else:
            last.tags.add(tag)
            is_open &= not (tag == "verb" and last.tags & _SIGNS)
    return statements, statements[-1][-1].state if is_open else None


def _organ_states(phrases: list[_Phrase]) -> list[tuple[str, State]]:
    """What a statement says of the places outside the lungs. "A and B are normal" shares its verdict."""
    found = []
    verdict = next((p for p in phrases if p.tags & {"normal", "abnormal"}), None)
    for phrase in reversed(phrases):
        verdict = phrase if phrase.tags & {"normal", "abnormal"} else verdict
        if verdict is None:
            break
        for place in filter(None, phrase.places):
            if "abnormal" not in verdict.tags:
                if verdict.state != State.ABSENT:
                    found.append((place, State.ABSENT))
            elif verdict is phrase and place not in _SPECIFIC:
                found.append((place, verdict.state))
    return found


@lru_cache(maxsize=1 << 16)
def read_clause(tags: tuple[str, ...], lang: str, state: State = State.PRESENT) -> Clause:
    """Read a clause's tags; `state` is that of the list which the clause continues."""
    statements, open_cue = _split(tags, state)
    findings: list[tuple[str, State]] = []
    qualifiers: set[str] = set()
    waiting: set[str] = set()  # qualifiers of phrases that have no subject of their own
    lesion: bool | None = None
    for phrases in statements:
        findings += _organ_states(phrases)
        for phrase in phrases:
            own = phrase.findings()
            findings += own.items()
            waiting |= phrase.tags.intersection(QUALIFIERS)
            if own or phrase.places:
                lesion = any(name in LESIONS and said > State.ABSENT for name, said in own.items())
            elif lesion is None or lang == "zh":  # Chinese names the site first, English last
                continue
            if lesion:
                qualifiers |= waiting
            waiting = set()
    if lesion is not False:
        qualifiers |= waiting
    return Clause(tuple(findings), frozenset(qualifiers), lesion, open_cue)
