"""The model-written corpus: every statement that a model may have to make, and its sentences in each language."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import product
from string import Template
from typing import Any

import yaml

from ...configuration_m3fm import M3FMConfig
from ...generation.statements import (
    ABSENT,
    FINDING_PREFIX,
    FINDINGS,
    IMPRESSION,
    INVOLVEMENT,
    NAME,
    NORMAL,
    NOTHING,
    POSSIBLE,
    RATIO,
    REVIEW,
    SHADOW,
    SIZE,
    Statement,
    topic,
)
from ...observations import SIDES, ZONES
from ...processing.catalogue import built_in, display_name
from .examples import Example, Piece, tidy

CORPUS_LANGUAGES = ("en", "zh")
QUALIFIERS = {"cxr": ("multiple",), "ct": ("multiple", "patchy", "subpleural")}
GROUPS = {"pattern": "lung", "diagnosis": "diagnosis", "other": "other"}  # by the catalogue's kind
OTHER_WORDING_WEIGHT = 0.25
TERM = re.compile(r"<([^<>|]+)\|(\w+)>")


@cache
def read_wording(name: str) -> dict[str, Any]:
    return yaml.safe_load(files(__package__).joinpath(name).read_text("utf-8"))


def wording() -> dict[str, Any]:
    return read_wording("wording.yaml")


def taught_findings(config: M3FMConfig) -> dict[str, list[str]]:
    """By modality, the built-in findings that a trained decoder names itself."""
    topics = config.sentences["topics"]
    return {
        modality: [name for name in built_in() if topic(modality, IMPRESSION, FINDING_PREFIX + name) in topics]
        for modality in config.modalities
    }


def all_statements(findings: Mapping[str, Sequence[str]], scores_only: Sequence[str] = ()) -> list[Statement]:
    """For the built-in ones among a model's findings, whatever their thresholds, and for a finding under any name."""
    statements = []
    for modality, names in sorted(findings.items()):
        stated = {*names, "opacity"}.difference(scores_only)
        taught = [name for name, entry in built_in().items() if name in stated and entry["kind"] in GROUPS]
        verdicts = [(FINDINGS, part) for part in (RATIO, INVOLVEMENT, NOTHING)]
        verdicts += [(IMPRESSION, part) for part in (NORMAL, REVIEW)]
        statements += [Statement(section, modality, frozenset([part])) for section, part in verdicts]
        for name in [*taught, None]:
            subject = FINDING_PREFIX + name if name else NAME
            for section, options in _options(name, modality):
                chosen = (frozenset(" ".join([subject, *parts]).split()) for parts in product(*options))
                statements += [Statement(section, modality, parts) for parts in chosen]
    return statements


def _options(name: str | None, modality: str) -> Iterator[tuple[str, list[Sequence[str]]]]:
    """For each kind of statement on a finding, its section, and the choices that it is the product of."""
    entry = built_in()[name] if name else {"kind": None, "sided": True}
    hedge, sides, zones = ("", POSSIBLE), ("", *SIDES) if entry["sided"] else ("",), ("", *ZONES)
    certainties = hedge if name == "opacity" else (*hedge, f"{POSSIBLE} {SHADOW}")
    ratio = ("", RATIO) if name == "cardiomegaly" else ("",)
    yield FINDINGS, [(ABSENT,), ratio]
    yield IMPRESSION, [hedge, sides, ("", "multiple") if entry["kind"] == "pattern" else ("",)]
    if entry["kind"] == "pattern":
        qualifiers = [own for own in QUALIFIERS[modality] if own != "patchy" or name not in wording()["rounded"]]
        yield FINDINGS, [certainties, sides, zones, ("", SIZE), *(("", own) for own in qualifiers)]
    elif name is None:
        yield FINDINGS, [certainties, sides, zones]
    elif entry["kind"] == "other":
        yield FINDINGS, [hedge, sides, ratio]


def corpus(statements: Iterable[Statement], lang: str) -> list[Example]:
    return [
        Example(statement, lang, _pieces(text, statement), OTHER_WORDING_WEIGHT if place else 1.0)
        for statement in statements
        for place, text in enumerate(WRITERS[lang](statement).sentences())
    ]


def _pieces(marked: str, statement: Statement) -> tuple[Piece, ...]:
    cut = TERM.split(marked)
    pieces = [Piece(cut[0])]
    for text, part, link in zip(cut[1::3], cut[2::3], cut[3::3], strict=True):
        pieces += [Piece(text, frozenset([f"{FINDING_PREFIX}{statement.finding}" if part == "finding" else part]))]
        pieces += [Piece(link)]
    return tidy(pieces)


class _Writer:
    """Fills in one language's sentences for one statement. A subclass gives the fields that need its grammar."""

    lang: str

    def __init__(self, statement: Statement) -> None:
        self.statement, self.parts, self.name = statement, statement.parts, statement.finding
        self.words = wording()[self.lang]
        self.side = next((side for side in SIDES if side in self.parts), None)
        self.zone = next((zone for zone in ZONES if zone in self.parts), None)

    def sentences(self) -> list[str]:
        statement, frames = self.statement, self.words["sentences"]
        groups = [self.name, GROUPS[built_in()[self.name]["kind"]]] if self.name else sorted(self.parts)
        certainty = SHADOW if SHADOW in self.parts else statement.certainty
        keys = [f"{own}{statement.section} {group} {certainty}" for group in groups for own in self.key_starts()]
        fields = {
            "size": self.words["size"]["plural" if statement.plural else "singular"] * (SIZE in self.parts),
            "ratio": self.words["ratio"] * (RATIO in self.parts),
        }
        found = next(frames[key] for key in keys if key in frames)
        return [Template(frame).substitute(fields | self.fields()) for frame in found]

    def key_starts(self) -> tuple[str, str]:
        return f"{self.statement.modality} ", ""

    def fields(self) -> dict[str, str]:
        raise NotImplementedError

    def term(self, part: str | None) -> str:
        return f"<{self.words['terms'][part]}|{part}>" if part in self.parts else ""

    def side_adjective(self) -> str:
        return f"<{self.words['sides'][self.side]}|{self.side}>" if self.side else ""

    def called(self, name: str) -> str:
        return self.words["names"].get(name) or display_name(built_in(), name, self.lang)

    def place(self) -> str:
        in_lung = self.name or self.zone or SHADOW in self.parts
        known = " ".join(["side"] * bool(self.side) + ["zone"] * bool(self.zone)) or "none"
        frames = self.words["places"][self.statement.modality if in_lung else "anywhere"][known]
        frame = frames[-1 if self.side == "both" else 0]
        return Template(frame).substitute(side=self.term(self.side), zone=self.term(self.zone))


class _English(_Writer):
    lang = "en"

    def fields(self) -> dict[str, str]:
        plural, countable = self.statement.plural, self.name not in (*wording()["uncountable"], None)
        called = self.called(self.name) if self.name else "{name}"
        noun = f"<{_plural(called) if plural and countable else called}|{'finding' if self.name else NAME}>"
        qualifiers = " ".join(self.term(part) for part in ("multiple", "patchy", "subpleural"))
        shadow = f"{qualifiers} <{'opacities' if plural else 'opacity'}|{SHADOW}>"
        described = f"{qualifiers if countable else qualifiers.replace('<multiple', '<multifocal')} {noun}"
        sided, one = f"{self.side_adjective()} {noun}", countable and not plural
        many = plural if SHADOW in self.parts else (plural and countable) or called.endswith("ings")
        return {
            "noun": noun,
            "described": described,
            "sided": sided,
            "a": _article(described) * one,
            "a_noun": f"{_article(noun) * one} {noun}",
            "a_sided": f"{_article(sided) * one} {sided}",
            "a_shadow": f"{_article(shadow) * (not plural)} {shadow}",
            "be": "are" if many else "is",
            "place": self.place(),
            "spread": self.place() if self.side else "",
        }


class _Chinese(_Writer):
    lang = "zh"

    def fields(self) -> dict[str, str]:
        called = self.called(self.name) if self.name else "{name}"
        noun = f"<{called}|{'finding' if self.name else NAME}>"
        is_shadow = self.statement.section == FINDINGS and not called.endswith("影")
        qualifiers = self.term("multiple") + self.term("patchy")
        place = self.place()
        return {
            "noun": noun,
            "described": qualifiers + (f"<{called}影|finding>" if is_shadow else noun),
            "sided": self.side_adjective() + noun,
            "a_shadow": f"{qualifiers}<{self.called('opacity')}|{SHADOW}>",
            "place": place.removesuffix("肺内") + self.term("subpleural") if "subpleural" in self.parts else place,
        }


WRITERS: dict[str, type[_Writer]] = {"en": _English, "zh": _Chinese}


def _plural(noun: str) -> str:
    for ending, plural in (("thorax", "thoraces"), ("y", "ies"), ("s", "ses")):
        if noun.endswith(ending):
            return noun.removesuffix(ending) + plural
    return noun + "s"


def _article(marked: str) -> str:
    return "an" if marked.lstrip(" <")[0] in "aeiou" else "a"
