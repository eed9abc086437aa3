"""Turn a study's scores into observations: one for each thing that is seen, with its own place."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..configuration_m3fm import SIDES
from ..observations import Observation
from .measurements import Lesion, lesion_at
from .places import Place, box_round, strongest_place, turned, zone
from .study_scores import StudyScores, as_probabilities

MOST_HEDGED = 2
MASS_FROM_MM = 30
SAME_SHADOW = 0.3  # two places that are nearer than this share of the chest
OTHER_SIDE_GAP = {"cxr": 1.5, "ct": 4.0}  # logits by which the weaker side may trail, and still be named
GROUND_GLASS_RIVALS = ("nodule", "ground_glass"), ("ground_glass", "mass")
DISEASED_LUNG = 0.6
ROUND = ("nodule", "mass")


@dataclass(frozen=True)
class Sighting:
    """A finding that reaches its threshold, in one lung or, if it has no side, anywhere."""

    finding: str
    place: Place
    certain: bool
    lesion: Lesion | None = None


class Observer:
    """`left_out` are findings that a measurement speaks against."""

    def __init__(self, study: StudyScores, left_out: tuple[str, ...] = ()) -> None:
        self.study, self.config, self.kind = study, study.config, study.modality
        self.thresholds = self.config.thresholds.get(self.kind, {})
        self.stated = [
            name
            for name, threshold in self.thresholds.items()
            if study.probabilities[name] >= threshold and name not in left_out
        ]
        self.lung_findings = self.config.lung_findings

    def observations(self, sides_known: bool) -> list[Observation]:
        """The most important first."""
        names = [name for name in self.stated if name not in (*self.config.qualifiers, "abnormal", "opacity")]
        named = [sighting for name in names for sighting in self.sightings(name)]
        named = self.few_hedges(self.one_name_a_shadow(self.nodule_or_mass(named)))
        shadows = self.sightings("opacity") if "opacity" in self.stated else []
        described = {sighting.place.side for sighting in named if sighting.finding in self.lung_findings}
        sightings = self.few_hedges(named + [shadow for shadow in shadows if shadow.place.side not in described])
        opacities = {shadow.place.side: shadow.certain for shadow in shadows}
        observations = [self.describe(group, opacities, sides_known) for group in self.both_sides(sightings)]
        return self.qualified(sorted(observations, key=self.importance))

    def sightings(self, finding: str) -> list[Sighting]:
        """The side that shows the finding best, and the other if it shows it too."""
        certain_from = self.config.hedged_below.get(self.kind, {}).get(finding, 0.5)
        certain = self.study.probabilities[finding] >= certain_from
        if finding not in self.lung_findings and not self.config.catalogue.get(finding, {}).get("sided"):
            return [Sighting(finding, strongest_place(self.study, finding, None), certain)]
        places = (strongest_place(self.study, finding, side) for side in ("left", "right"))
        weaker, stronger = sorted(places, key=lambda place: place.logit)
        chance = float(as_probabilities(np.array(weaker.logit)))
        both = chance >= self.thresholds[finding] and stronger.logit - weaker.logit <= OTHER_SIDE_GAP[self.kind]
        if self.kind == "ct" and finding in self.lung_findings and (lung := f"{weaker.side}_lung") in self.thresholds:
            # Each lung has a score of its own, which tells best whether that lung is diseased at all.
            both = (both or finding == "opacity") and self.study.probabilities[lung] >= DISEASED_LUNG
        return [Sighting(finding, stronger, certain), *[Sighting(finding, weaker, chance >= certain_from)] * int(both)]

    def nodule_or_mass(self, sightings: list[Sighting]) -> list[Sighting]:
        """On CT both are one round lesion, which is a mass from 30 mm. Without millimetres, the scores decide."""
        if self.kind != "ct" or not self.study.outlines:
            return sightings
        lesions: dict[str | None, Sighting] = {}
        for name in ROUND:
            for sighting in (one for one in sightings if one.finding == name):
                first = lesions.setdefault(sighting.place.side, sighting)
                if sighting.certain:  # so that a certain mass replaces the nodule that it also is
                    lesions[sighting.place.side] = replace(sighting, place=first.place)
        measured = []
        for sighting in lesions.values():
            lesion, name = lesion_at(self.study, sighting.place), sighting.finding
            if lesion and lesion.diameter_mm and set(ROUND) <= self.thresholds.keys():
                name = ROUND[round(lesion.diameter_mm) >= MASS_FROM_MM]
            measured.append(replace(sighting, finding=name, lesion=lesion))
        return measured + [sighting for sighting in sightings if sighting.finding not in ROUND]

    def one_name_a_shadow(self, sightings: list[Sighting]) -> list[Sighting]:
        """Of the names for one shadow, the likeliest. Nothing urgent gives way."""
        kept: list[Sighting] = []
        for sighting in sorted(sightings, key=lambda one: (not one.certain, -one.place.logit)):
            if not any(self.same_shadow(sighting, other) for other in kept):
                kept.append(sighting)
        return kept

    def same_shadow(self, first: Sighting, second: Sighting) -> bool:
        """Whether `first` is just another name for the likelier `second`."""
        names = {first.finding, second.finding}
        if not names <= self.lung_findings or first.place.side != second.place.side:
            return False
        if any(map(self.is_urgent, names)):
            return False
        # Ground glass may lie round any shadow. But a patch of it is no nodule, and a mass is no ground glass.
        if "ground_glass" in names and (first.finding, second.finding) not in GROUND_GLASS_RIVALS:
            return False
        apart = (first.place.view - second.place.view) / self.study.count if self.kind == "ct" else 0
        return bool(np.linalg.norm([*(first.place.centre() - second.place.centre()), apart]) < SAME_SHADOW)

    def few_hedges(self, sightings: list[Sighting]) -> list[Sighting]:
        """A list of guesses helps nobody. Of the findings that are nowhere certain, the urgent and likeliest stay."""
        certain = {sighting.finding for sighting in sightings if sighting.certain}
        ranked = sorted(sightings, key=lambda one: (not self.is_urgent(one.finding), -one.place.logit))
        hedged = list(dict.fromkeys(one.finding for one in ranked if one.finding not in certain))
        return [sighting for sighting in sightings if sighting.finding not in hedged[MOST_HEDGED:]]

    def both_sides(self, sightings: list[Sighting]) -> Iterator[list[Sighting]]:
        """The sightings of each finding, the strongest first. A measured lesion stands alone, with its size."""
        groups: dict[tuple, list[Sighting]] = {}
        for sighting in sorted(sightings, key=lambda one: -one.place.logit):
            alone = sighting.certain and sighting.lesion is not None and sighting.lesion.diameter_mm is not None
            groups.setdefault((sighting.finding, sighting.place.side if alone else None), []).append(sighting)
        yield from groups.values()

    def describe(self, group: list[Sighting], opacities: dict[str | None, bool], sides_known: bool) -> Observation:
        """With its validated attributes. `opacities` are the sides with a stated opacity, and whether it is certain."""
        first, certain = group[0], any(sighting.certain for sighting in group)
        attributes = self.config.attributes.get(self.kind, {})
        validated = set(attributes.get(first.finding, ()))
        names_an_opacity = first.finding in self.lung_findings - {"opacity"}
        if names_an_opacity and all(sighting.place.side in opacities for sighting in group):
            validated |= {"side"}.intersection(attributes.get("opacity", ()))  # the opacity vouches for the side
        lesion = first.lesion if len(group) == 1 else None
        view = lesion.view if lesion else first.place.view
        mask = lesion.mask if lesion else np.any([one.place.weights for one in group if one.place.view == view], 0)
        zones = {zone(self.study, sighting.place) for sighting in group} if "zone" in validated else {None}
        turns = 0 if self.study.images.corrections is None else int(self.study.images.corrections[view, 0])
        return Observation(
            first.finding,
            "present" if certain else "possible",
            side=("both" if len(group) > 1 else first.place.side) if "side" in validated and sides_known else None,
            zone=zones.pop() if len(zones) == 1 else None,
            size_mm=round(lesion.diameter_mm) if lesion and lesion.diameter_mm and "size" in validated else None,
            view=view,
            box=(box := box_round(mask)) and turned(box, turns),
            definite_shadow=names_an_opacity and not certain and all(opacities.get(one.place.side) for one in group),
        )

    def qualified(self, observations: list[Observation]) -> list[Observation]:
        """A qualifier is scored for the whole image, so it goes with the main shadow that is not round."""
        qualifiers = tuple(name for name in self.config.qualifiers if name in self.stated and name not in SIDES)
        for index, observation in enumerate(observations):
            if observation.finding in self.lung_findings and observation.finding not in ROUND:
                observations[index] = replace(observation, qualifiers=qualifiers)
                break
        return observations

    def is_urgent(self, finding: str) -> bool:
        return bool(self.config.catalogue.get(finding, {}).get("urgent"))

    def importance(self, observation: Observation) -> tuple[bool, bool, int]:
        order = self.config.findings[self.kind]
        return (
            not self.is_urgent(observation.finding),
            observation.certainty != "present",
            order.index(observation.finding),
        )
