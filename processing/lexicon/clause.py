"""Read one clause of a report: which findings its phrases name, and to which organ each belongs."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from ...states import State
from ..catalogue import QUALIFIERS
from .scope import Phrase, Scopes
from .vocabulary import Vocabulary

_BORDERS = frozenset({"cardiomegaly", "increased_markings", "diaphragm"})  # a shadow at one of these is in the lung
_VERDICTS = frozenset({"normal", "abnormal"})
_LUMPS = frozenset({"opacity", "nodule", "mass", "lucency", "granuloma"})
_LOBES = frozenset({"upper_lobe", "middle_lobe", "lower_lobe"})


@dataclass(frozen=True)
class Clause:
    """`lesion` says whether the clause ends on a stated lung lesion; it is None if the clause has no subject."""

    findings: tuple[tuple[str, State], ...]
    qualifiers: frozenset[str]
    lesion: bool | None
    open_cue: State | None  # a denial or hedge that a list may carry past the comma
    elsewhere: bool  # whether it ends on an organ outside the chest


@lru_cache(maxsize=1 << 16)
def read_clause(tags: tuple[str, ...], vocabulary: Vocabulary, state: State, elsewhere: bool) -> Clause:
    """Read a clause's tags. `state` is that of the list which it continues, and `elsewhere` the last clause's."""
    scopes = Scopes(tags, state, vocabulary)
    findings: list[tuple[str, State]] = []
    qualifiers: set[str] = set()
    waiting: set[str] = set()  # qualifiers of phrases that have no subject of their own
    lesion: bool | None = None
    for phrases in scopes.statements:
        elsewhere = _share_organs(phrases, vocabulary, elsewhere)
        findings += _organ_states(phrases, vocabulary)
        for phrase in phrases:
            own = _findings(phrase, vocabulary)
            findings += own.items()
            waiting |= phrase.tags.intersection(QUALIFIERS)
            if own or phrase.organs or "elsewhere" in phrase.tags:
                lesion = any(name in vocabulary.lesions and said > State.ABSENT for name, said in own.items())
            elif lesion is None or vocabulary.lang == "zh":  # Chinese names the site first, English last
                continue
            if lesion:
                qualifiers |= waiting
            waiting = set()
    if lesion is not False:
        qualifiers |= waiting
    return Clause(tuple(findings), frozenset(qualifiers), lesion, scopes.open_cue, elsewhere)


def _share_organs(phrases: list[Phrase], vocabulary: Vocabulary, elsewhere: bool) -> bool:
    """Give a phrase the organ that a neighbour names for it. Returns whether the last one is outside the chest."""

    def is_bare(phrase: Phrase) -> bool:
        return phrase.tags.isdisjoint(vocabulary.findings)

    for before, after in pairwise(phrases):
        if after.joiner in ("and", "or"):
            for named, bare in ((before, after), (after, before)):  # "nodules in the liver and lungs"
                if is_bare(bare) and not is_bare(named) and "lung" in bare.tags and "verb" not in bare.tags:
                    named.tags.add("lung")
    for phrase in phrases:
        has_own_place = phrase.organs or not phrase.tags.isdisjoint({"lung", "left_lung", "right_lung", *_LOBES})
        is_lump = phrase.tags & vocabulary.findings <= _LUMPS and "patchy" not in phrase.tags
        if elsewhere and is_lump and not has_own_place:  # "the thyroid is large, with a nodule"
            phrase.tags.add("elsewhere")
        elsewhere = "elsewhere" in phrase.tags and phrase.tags.isdisjoint({"lung", "devices"})
    return elsewhere


def _findings(phrase: Phrase, vocabulary: Vocabulary) -> dict[str, State]:
    tags, organs = phrase.tags, set(phrase.organs)
    names = tags & vocabulary.findings
    if "gas" in tags:
        names.add("pneumothorax" if "effusion" in organs else "lucency")
    if names & {"lucency", "pneumothorax"}:  # a strip of air is no opacity
        names.discard("linear_opacity")
    if len(names) > 1 or "inside" in tags:  # the word for any shadow yields to one that says which
        names.discard("opacity")
    if "pericardium" in organs and "effusion" in names and "lung" not in tags:
        names = names - {"effusion"} | {"pericardium"}
    if "lung" not in tags:
        hosts = organs if "lucency" in names else organs - _BORDERS  # air at the diaphragm is seldom in the lung
        names = _outside_lungs(names, hosts, "elsewhere" in tags, vocabulary)
    return ({"opacity": State.ABSENT} if "clear" in tags else {}) | dict.fromkeys(names, phrase.state)


def _outside_lungs(names: set[str], organs: set[str], elsewhere: bool, vocabulary: Vocabulary) -> set[str]:
    """A nodule in the mediastinum is a fault of the mediastinum, and one in the liver is no finding of the chest."""
    if organs == {"hila"} and "mass" in names:  # which is most often a tumour of the lung
        return names | organs
    foreign = vocabulary.shapes if organs else frozenset()
    if elsewhere and "effusion" not in organs:
        foreign = vocabulary.anywhere
    elif organs & {"bones", "chest_wall", "lymph_nodes"}:
        foreign |= {"tuberculosis", "emphysema"}
    if names & foreign:
        return names - foreign or organs & (vocabulary.structures | {"effusion"})
    return names


def _organ_states(phrases: list[Phrase], vocabulary: Vocabulary) -> list[tuple[str, State]]:
    """What a statement says of the organs of the chest. "A and B are normal" shares its verdict."""
    found = []
    verdict = next((phrase for phrase in phrases if phrase.tags & _VERDICTS), None)
    for phrase in reversed(phrases):
        verdict = phrase if phrase.tags & _VERDICTS else verdict
        if verdict is None:
            break
        for organ in filter(None, phrase.organs):
            if "abnormal" not in verdict.tags:
                if verdict.state > State.ABSENT:
                    found.append((organ, State.ABSENT))
            elif verdict is phrase and organ in vocabulary.structures:
                found.append((organ, verdict.state))
    return found
