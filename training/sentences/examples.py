"""A training sentence: a statement, and its wording cut into terms and links."""

from collections.abc import Iterable
from typing import NamedTuple

from ...generation.statements import Statement


class Piece(NamedTuple):
    """A term, with the parts that it says, or a link, which says none."""

    text: str
    says: frozenset[str] = frozenset()


class Example(NamedTuple):
    statement: Statement
    lang: str
    pieces: tuple[Piece, ...]
    weight: float = 1.0  # among the wordings of its statement

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)


def tidy(pieces: Iterable[Piece]) -> tuple[Piece, ...]:
    """Join neighbouring links, give each space to the piece after it, and start with a capital."""
    joined: list[Piece] = []
    for piece in pieces:
        if joined and not piece.says and not joined[-1].says:
            piece = Piece(joined.pop().text + piece.text)
        joined.append(piece)
    tidied: list[Piece] = []
    spaced = False
    for text, says in joined:
        spaced |= text[:1].isspace()
        if words := " ".join(text.split()):
            words = " " * spaced + words if tidied else words[0].upper() + words[1:]
            tidied.append(Piece(words.replace(" .", ".").replace(" ,", ","), says))
            spaced = text[-1].isspace()
    return tuple(tidied)
