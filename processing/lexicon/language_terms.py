"""The form of a language's part of the lexicon."""

from typing import NamedTuple

Term = tuple[str, str]  # tags, and the pattern that earns them


class LanguageTerms(NamedTuple):
    """
    Args:
        words: Parts of patterns, which any pattern may name as `<NAME>`.
        chest: A term that holds this pattern is about the lungs or the pleura, whichever other organ its phrase names.
        statement: A term that holds this one is a whole statement ("the heart is enlarged"), and no item of a list.
        idioms: Tried before the catalogue's terms.
        other_words: Tried after them.
    """

    words: dict[str, str]
    chest: str
    statement: str
    idioms: tuple[Term, ...]
    other_words: tuple[Term, ...]
