"""
The constraint that keeps a sentence true, whatever the decoder's weights and whichever the search.

A sentence is a row of phrases, each one token of whole characters. A term ("right", "no") says parts of a statement,
and a link ("is seen in the") says none. A phrase is allowed if the statement still has to say all that it says, has
all that it needs, and can be finished after it. A sentence ends only when each part has been said.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import combinations
from typing import NamedTuple

from .statements import ABSENT, FINDING_PREFIX, NAME, POSSIBLE, Statement

START = 0  # the place of the language's token among the phrases
END = -1


class Phrase(NamedTuple):
    """
    Args:
        token: Its id in the vocabulary.
        says: The parts that it expresses.
        needs: The conditions that all of its training sentences had.
        earlier: The parts that any of those had said before it. The order matters to what a hedge governs.
        successors: The places of the phrases that came after it there, and `END`.
        text: As it is written, with its leading space. A slot is its part's name in braces.
    """

    token: int
    says: frozenset[str]
    needs: frozenset[str]
    earlier: frozenset[str]
    successors: tuple[int, ...]
    text: str

    def stored(self) -> str:
        """One line of `config.sentences`."""
        lists = (sorted(self.says), sorted(self.needs), sorted(self.earlier), map(str, self.successors))
        return "|".join([str(self.token), *map(" ".join, lists), self.text])

    @classmethod
    def parse(cls, line: str) -> "Phrase":
        token, *sets, successors, text = line.split("|", 5)
        says, needs, earlier = (frozenset(names.split()) for names in sets)
        places = tuple(map(int, successors.split()))
        return cls(int(token), says, needs, earlier, places, text)


@dataclass(eq=False)
class Node:
    """A point in a sentence, just after `phrase`. `choices` are by token. With none, the sentence is finished."""

    phrase: Phrase
    choices: dict[int, "Node"] = field(default_factory=dict)


class Grammar:
    """One language's phrases. No link follows a link, and each term uses up a part, so every sentence ends."""

    def __init__(self, phrases: Sequence[Phrase]) -> None:
        self.phrases = phrases
        self.start = lru_cache(maxsize=1024)(self._start)

    def _start(self, statement: Statement) -> Node | None:
        """All that may be written for a statement, or None if that is nothing."""
        conditions = statement.conditions

        @cache
        def after(place: int, unsaid: frozenset[str]) -> Node | None:
            node = Node(self.phrases[place])
            if END in node.phrase.successors and not unsaid:
                return node
            said = statement.parts - unsaid
            for successor in node.phrase.successors:
                phrase = self.phrases[successor]
                fits = phrase.says <= unsaid and phrase.needs <= conditions and said <= phrase.earlier
                if successor != END and fits and (following := after(successor, unsaid - phrase.says)):
                    node.choices.setdefault(phrase.token, following)
            return node if node.choices else None

        return after(START, statement.parts)

    def nearest(self, statement: Statement) -> Statement | None:
        """The statement, less any details that this language has no words for. A hedge or denial is no detail."""
        if self.start(statement):
            return statement
        essential = (NAME, POSSIBLE, ABSENT) if len(statement.parts) > 1 else statement.parts
        details = [part for part in statement.parts if part not in essential and not part.startswith(FINDING_PREFIX)]
        details.sort(key=lambda part: (part in ("left", "right", "both"), part))
        for count in range(1, len(details) + 1):
            for dropped in combinations(details, count):
                if self.start(shorter := statement._replace(parts=statement.parts.difference(dropped))):
                    return shorter
        return None


@lru_cache(maxsize=16)
def stored_grammar(lines: tuple[str, ...]) -> Grammar:
    return Grammar([Phrase.parse(line) for line in lines])


def follow(start: Node, tokens: Iterable[int]) -> list[Node]:
    """The nodes that `tokens` lead through, for as long as they are allowed. The first is `start`."""
    path = [start]
    for token in tokens:
        if token not in path[-1].choices:
            break
        path.append(path[-1].choices[token])
    return path
