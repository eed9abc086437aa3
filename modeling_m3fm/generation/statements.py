"""Turn an assessment into statements: what each sentence of the report must say, in any language."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from m3fm.processing.catalogue import implied

from ..configuration_m3fm import M3FMConfig
from ..observations import Assessment, Observation

FINDINGS, IMPRESSION = SECTIONS = ("findings", "impression")
POSSIBLE, ABSENT = "possible", "absent"
SHADOW = "shadow"  # an opacity is certainly there, though its name is only possible
NAME, SIZE, RATIO, INVOLVEMENT = SLOTS = ("name", "size", "ratio", "involvement")  # their text is copied in
NORMAL, REVIEW, NOTHING = "normal", "review", "nothing"
FINDING_PREFIX = "finding:"
SPREADING = ("opacity", "ground_glass", "consolidation")  # with these, a report gives the share of lung involved
MOST_IN_IMPRESSION = 3  # beyond those that are never left out


class Statement(NamedTuple):
    """A sentence must say each of `parts` once: a finding or slot, and a side, zone, qualifier, hedge or denial."""

    section: str
    modality: str
    parts: frozenset[str]

    @property
    def finding(self) -> str | None:
        """The built-in finding that the decoder names itself."""
        named = (part.removeprefix(FINDING_PREFIX) for part in self.parts if part.startswith(FINDING_PREFIX))
        return next(named, None)

    @property
    def certainty(self) -> str:
        return next((part for part in (ABSENT, POSSIBLE) if part in self.parts), "present")

    @property
    def plural(self) -> bool:
        return not self.parts.isdisjoint(("both", "multiple"))

    @property
    def conditions(self) -> frozenset[str]:
        """All that the decoder is told."""
        return self.parts | {self.section, self.modality, self.certainty, "plural" if self.plural else "singular"}

    @property
    def topic(self) -> str:
        subjects = (part for part in self.parts if part == NAME or part.startswith(FINDING_PREFIX))
        return topic(self.modality, self.section, next(subjects, "none"))


@dataclass(frozen=True)
class Line:
    """A statement in one report. `name` is the finding for its `NAME` slot, and `numbers` fill the other slots."""

    statement: Statement
    observation: int | None = None
    name: str | None = None
    numbers: dict[str, str] = field(default_factory=dict)


def topic(modality: str, section: str, subject: str) -> str:
    """The key under which `config.sentences["topics"]` lists the parts that such a statement can have."""
    return f"{modality} {section} {subject}"


def plan_report(assessment: Assessment, config: M3FMConfig) -> list[Line]:
    """The lines of the findings, and then those of the impression. Neither section is empty."""
    planner = _Planner(assessment, config)
    findings = [*planner.descriptions(), *planner.negatives_and_measurements()]
    verdict = NORMAL if assessment.priority == NORMAL else REVIEW
    impression = list(planner.impression()) or [planner.bare(IMPRESSION, verdict)]
    return [*(findings or [planner.bare(FINDINGS, NOTHING)]), *impression]


class _Planner:
    def __init__(self, assessment: Assessment, config: M3FMConfig) -> None:
        self.assessment, self.catalogue = assessment, config.catalogue
        self.topics: Mapping[str, str] = config.sentences["topics"]
        self.observations = list(enumerate(assessment.observations))
        ratio = assessment.measurements.get("cardiothoracic_ratio")
        self.ratio = {} if ratio is None else {RATIO: f"{ratio:.2f}"}

    def descriptions(self) -> Iterator[Line]:
        """A diagnosis is seen as an opacity. A shadow that is described already gets no second description."""
        shadows = [(index, self.as_seen(seen)) for index, seen in self.observations]
        for index, seen in shadows:
            if not any(self.describes(other, seen, place < index) for place, other in shadows if place != index):
                size = {} if seen.size_mm is None else {SIZE: str(seen.size_mm)}
                numbers = self.ratio if seen.finding == "cardiomegaly" else size
                parts = [seen.certainty, seen.side, seen.zone, *seen.qualifiers, SHADOW if _is_unnamed(seen) else None]
                yield self.line(FINDINGS, seen.finding, parts, index, numbers)

    def as_seen(self, seen: Observation) -> Observation:
        if seen.finding != "opacity" and not self.is_diagnosis(seen.finding):
            return seen
        return replace(seen, finding="opacity", certainty="present" if seen.definite_shadow else seen.certainty)

    def describes(self, other: Observation, seen: Observation, comes_first: bool) -> bool:
        """Whether the description of `other` says all that the one of `seen` would."""
        if _details(other) == _details(seen) and other.finding == seen.finding:
            return comes_first
        same_kind = other.finding == seen.finding or (seen.finding == "opacity" and self.is_in_lung(other.finding))
        return same_kind and _details(other) >= _details(seen)

    def negatives_and_measurements(self) -> Iterator[Line]:
        observed = {seen.finding for _, seen in self.observations}
        observed |= {"opacity" for name in observed if self.is_in_lung(name)}
        denied = [name for name in dict.fromkeys(self.assessment.ruled_out) if name not in observed]
        percent = 100 * self.assessment.measurements.get("lung_involvement", 0)
        if percent >= 1 and any(seen.finding in SPREADING for _, seen in self.observations):
            yield self.bare(FINDINGS, INVOLVEMENT, {INVOLVEMENT: f"{percent:.0f}"})
        for name in sorted(denied, key=lambda name: (name != "opacity", name == "cardiomegaly")):
            yield self.line(FINDINGS, name, [ABSENT], None, self.ratio if name == "cardiomegaly" else {})
        if self.ratio and "cardiomegaly" not in {*observed, *denied}:
            yield self.bare(FINDINGS, RATIO, self.ratio)

    def impression(self) -> Iterator[Line]:
        """One line a finding and certainty, with its side. An opacity that another line explains is left out."""
        groups: dict[tuple[str, str], list[tuple[int, Observation]]] = {}
        for index, seen in self.observations:
            groups.setdefault((seen.finding, seen.certainty), []).append((index, seen))
        count = 0
        for (name, certainty), members in groups.items():
            own = [seen for _, seen in members]
            explained = name == "opacity" and all(map(self.is_explained, own))
            repeated = certainty == POSSIBLE and (name, "present") in groups
            if self.is_essential(name) or not (explained or repeated or count >= MOST_IN_IMPRESSION):
                sides = {seen.side for seen in own}
                side = None if None in sides else sides.pop() if len(sides) == 1 else "both"
                places = len({frozenset(_details(seen)) for seen in own})
                several = any("multiple" in seen.qualifiers for seen in own) or (places > 1 and side != "both")
                count += 1
                yield self.line(IMPRESSION, name, [certainty, side, "multiple" if several else None], members[0][0], {})

    def is_essential(self, name: str) -> bool:
        """A diagnosis is named in the impression alone. An urgent finding or a site's own label belongs there too."""
        taught = topic(self.assessment.modality, IMPRESSION, FINDING_PREFIX + name) in self.topics
        return self.is_diagnosis(name) or not taught or self.catalogue.get(name, {}).get("urgent", False)

    def is_explained(self, opacity: Observation) -> bool:
        return any(
            seen.finding != "opacity"
            and self.is_in_lung(seen.finding)
            and (SHADOW in _details(seen) or opacity.certainty == POSSIBLE)
            and (opacity.side is None or seen.side in (opacity.side, "both"))
            for _, seen in self.observations
        )

    def is_in_lung(self, name: str) -> bool:
        return name == "opacity" or "opacity" in implied(name, self.catalogue)

    def is_diagnosis(self, name: str) -> bool:
        return self.catalogue.get(name, {}).get("kind") == "diagnosis" and self.is_in_lung(name)

    def line(
        self, section: str, name: str, parts: Sequence[str | None], index: int | None, numbers: dict[str, str]
    ) -> Line:
        """Parts that the decoder was not taught with this finding, such as an effusion's zone, are left out."""
        modality = self.assessment.modality
        subject = FINDING_PREFIX + name
        if topic(modality, section, subject) not in self.topics:
            subject = NAME
        known = self.topics[topic(modality, section, subject)].split()
        kept = frozenset(part for part in (subject, *parts, *numbers) if part and part in known)
        return Line(Statement(section, modality, kept), index, name, numbers)

    def bare(self, section: str, part: str, numbers: dict[str, str] | None = None) -> Line:
        return Line(Statement(section, self.assessment.modality, frozenset([part])), numbers=numbers or {})


def _details(seen: Observation) -> set[str | int | None]:
    """What a description tells beyond the finding's name. A hedge tells less than a plain statement."""
    shadow = SHADOW if seen.certainty == "present" or seen.definite_shadow else None
    named = NAME if seen.certainty == "present" and seen.finding != "opacity" else None
    return {seen.side, seen.zone, seen.size_mm, *seen.qualifiers, shadow, named} - {None}


def _is_unnamed(seen: Observation) -> bool:
    return seen.definite_shadow and seen.certainty == POSSIBLE
