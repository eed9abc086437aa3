"""Settle how far each denial and hedge reaches in a clause. `vocabulary` explains the tags."""

from dataclasses import dataclass, field

from ...states import State
from .vocabulary import Vocabulary

CUES_BEFORE = {"no": State.ABSENT, "gone": State.ABSENT, "maybe": State.UNCERTAIN, "aside": State.UNMENTIONED}
CUES_AFTER = {
    "no_after": State.ABSENT,
    "no_either": State.ABSENT,
    "maybe_after": State.UNCERTAIN,
    "aside_after": State.UNMENTIONED,
}
JOINERS = ("and", "or", "with", "suggest")
_DESCRIBED = frozenset({"still", "detail"})
_SIDES = frozenset({"left_lung", "right_lung"})


@dataclass
class Phrase:
    """The words about one thing. `joiner` is the word that ties it to the phrase before, if its state is that one's."""

    state: State
    tags: set[str] = field(default_factory=set)
    joiner: str | None = None

    @property
    def organs(self) -> list[str]:
        return sorted(tag[3:] for tag in self.tags if tag.startswith("at:"))


class Scopes:
    """A clause's tags as statements, each a list of phrases with the state that the cues give them."""

    def __init__(self, tags: tuple[str, ...], state: State, vocabulary: Vocabulary) -> None:
        self._signs = vocabulary.findings | {"gas", "clear"}
        self._chinese = vocabulary.lang == "zh"
        self.statements: list[list[Phrase]] = []
        self._start(state)
        for place, tag in enumerate(tags):
            if tag == "answer":
                self._answer(tags[place + 1 :])
            else:
                self._take(tag)

    @property
    def open_cue(self) -> State | None:
        """A denial or hedge that a list may carry past the comma."""
        return self._last.state if self._is_open else None

    @property
    def _last(self) -> Phrase:
        return self.statements[-1][-1]

    def _names_something(self) -> bool:
        return not self._signs.isdisjoint(self._last.tags)

    def _start(self, state: State = State.PRESENT) -> None:
        self.statements.append([Phrase(state)])
        self._reach = 0  # the first phrase that a trailing cue governs
        self._is_open = state != State.PRESENT
        self._cue: str | None = None

    def _take(self, tag: str) -> None:
        if tag == "no_either" and not (self._names_something() or self._last.organs):
            tag = "gone"
        if tag == "stop" or (tag == "shows" and self._ends_denial()):
            self._start()
        elif tag in CUES_BEFORE:
            self._cue_before(tag)
        elif tag in CUES_AFTER:
            self._cue_after(CUES_AFTER[tag])
        elif tag in JOINERS:
            self._join(tag)
        else:
            self._add("verb" if tag == "shows" else tag)

    def _ends_denial(self) -> bool:
        """In "a film without rotation shows a mass", the verb's subject was denied, and its object is not."""
        return self._last.state < State.UNCERTAIN and self._cue is not None

    def _cue_before(self, cue: str) -> None:
        state = min(CUES_BEFORE[cue], self._last.state)  # "No opacity suspicious for pneumonia" denies both.
        if self._names_something() or "normal" in self._last.tags:
            self.statements[-1].append(Phrase(state))
        self._last.state, self._last.joiner = state, None
        self._last.tags.discard("in_the")
        self._reach, self._is_open, self._cue = len(self.statements[-1]) - 1, True, cue

    def _cue_after(self, state: State) -> None:
        phrases = self.statements[-1]
        for phrase in phrases[self._reach :]:
            phrase.state = state
        phrases.append(Phrase(State.PRESENT))
        self._reach, self._is_open, self._cue = len(phrases) - 1, False, None

    def _join(self, joiner: str) -> None:
        last, phrases = self._last, self.statements[-1]
        if joiner == "with" and last.state < State.UNCERTAIN and (self._cue != "no" or not self._names_something()):
            self._start()  # "Removal of the drain with a pneumothorax"
            return
        if joiner == "or" and self._signs & last.tags - {"opacity"}:
            last.state = min(last.state, State.UNCERTAIN)
        phrases.append(Phrase(last.state, joiner=joiner))
        if joiner in ("with", "suggest") or (joiner == "and" and "verb" in last.tags and not self._chinese):
            self._reach = len(phrases) - 1

    def _add(self, tag: str) -> None:
        if tag in self._signs and self._denial_is_spent(tag):
            self._start()
        last = self._last
        last.tags.add(tag)
        self._is_open &= not (tag == "verb" and self._names_something())
        if last.state == State.ABSENT and self._stands_alone(last):
            last.state, self._is_open, self._cue = State.PRESENT, False, None

    def _denial_is_spent(self, finding: str) -> bool:
        """As in "no calcification in the nodule", and in "after removal of the drain the effusion has grown"."""
        if self._cue == "gone":
            removed = {tag for phrase in self.statements[-1][self._reach :] for tag in phrase.tags}
            return "devices" in removed and finding != "devices"
        return self._cue == "no" and "in_the" in self._last.tags

    def _stands_alone(self, phrase: Phrase) -> bool:
        """ "No effusion and a small pneumothorax": a phrase with a size or a course of its own is not denied too."""
        if phrase.joiner == "with":
            return not phrase.tags.isdisjoint(_DESCRIBED | _SIDES)
        if phrase.joiner == "and" and (self._cue == "gone" or self._chinese):  # these lists are often described
            return "still" in phrase.tags and (self._cue == "gone" or not self._chinese)
        return phrase.joiner == "and" and not phrase.tags.isdisjoint(_DESCRIBED)

    def _answer(self, rest: tuple[str, ...]) -> None:
        """What stands before a colon is a question, which "none" or "no effusion" answers."""
        heading = {tag for phrase in self.statements[-1] for tag in phrase.tags}
        if heading.isdisjoint(self._signs):  # an organ, or "no evidence of:"
            return
        asked, told = heading & self._signs, set(rest) & (self._signs | {"abnormal"})
        cue = next((tag for tag in rest[:2] if tag in CUES_BEFORE or tag in CUES_AFTER or tag == "normal"), None)
        if asked & told:  # the answer says it all
            self.statements.pop()
        elif cue and not told:
            self._cue_after((CUES_BEFORE | CUES_AFTER).get(cue, State.ABSENT))
        self._start()
