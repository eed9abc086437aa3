"""The one decision on a study. Each clinical rule is a function."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional as F

from ..configuration_m3fm import M3FMConfig
from ..errors import NOT_A_CHEST, REFUSALS
from ..model_outputs import M3FMReading
from ..observations import Assessment, HeartWidth, Observation
from ..processing.catalogue import built_in
from ..processing.messages import Message
from ..states import State
from .measurements import heart_width, lung_involvement
from .observing import MOST_HEDGED, Observer
from .places import turned
from .report_states import observations_of, report_states
from .study_messages import (
    CHILD,
    CLEARED,
    EXTENSIVE_DISEASE,
    INVERTED,
    MIRRORED,
    MIRRORED_BUT_TAGGED,
    NOT_CLEARED,
    NOT_WHOLE,
    SERIES_NOT_VALIDATED,
    SMALL_NODULES,
    TURNED,
    listed,
)
from .study_scores import StudyScores, usable_views

NORMAL_RATIO, ENLARGED_RATIO = 0.5, 0.55
EXTENSIVE = 0.5  # the share of lung involved from which a scan is urgent
GAP = 3  # steps between two slices, from which a lesion could lie between them


def read_study(images: M3FMReading, config: M3FMConfig) -> M3FMReading:
    """One row, with its assessment, from the rows of a study's images in their order."""
    views = usable_views(images, config)
    if not len(views):
        cause = images.refusal.cpu()[~images.readable.cpu()].bincount().argmax().to(images.refusal)
        return M3FMReading(images.embeds[:1], images.logits[:1], images.modality[:1], cause[None], [None])
    study = StudyScores(images.rows(views.tolist()), config)
    assessment = assess(study, is_whole(study, views, images))
    clearest = int(study.maps.max((2, 3)).sum(1).argmax())
    shown = slice(clearest, clearest + study.run_length) if study.run_length > 1 else slice(None)
    embeds = F.normalize(study.images.embeds[shown].mean(0, keepdim=True), dim=-1)
    logits = torch.from_numpy(study.logits)[None].to(images.logits)
    readable = torch.zeros_like(images.refusal[:1])
    return M3FMReading(embeds, logits, study.images.modality[:1], readable, [_renumbered(assessment, views)])


def assess(study: StudyScores, whole: bool) -> Assessment:
    config, measured = study.config, study.config.measured.get(study.modality, ())
    width = credible_heart_width(study) if "cardiothoracic_ratio" in measured else None
    states: dict[str, State] = {}
    if config.writes_sentences:
        small_heart = ("cardiomegaly",) if width and width.ratio <= NORMAL_RATIO else ()
        observations = with_wide_heart(Observer(study, small_heart).observations(sides_known(study)), width)
    else:
        states = report_states(study)
        observations = observations_of(states, study)
    ruled_out = rule_out(study, observations, width) if whole else ()

    measurements = {"cardiothoracic_ratio": width.ratio} if width else {}
    if "lung_involvement" in measured:
        measurements["lung_involvement"] = lung_involvement(study) if has_lung_finding(observations, config) else 0.0
    priority, reason = triage(study, observations, measurements, whole)
    return Assessment(
        study.modality,
        priority,
        tuple(observations),
        ruled_out,
        measurements,
        reason=reason,
        warnings=tuple(cautions(study)),
        heart_width=width and _as_given(width, study),
        states=states | dict.fromkeys(ruled_out, State.ABSENT),
    )


def credible_heart_width(study: StudyScores) -> HeartWidth | None:
    """A normal ratio must not hide a heart that the score is sure of: the outline may have missed its edge."""
    width = heart_width(study)
    return (
        None if width and width.ratio <= NORMAL_RATIO and study.probabilities.get("cardiomegaly", 0) >= 0.5 else width
    )


def has_lung_finding(observations: list[Observation], config: M3FMConfig) -> bool:
    return not config.lung_findings.isdisjoint(one.finding for one in observations)


def with_wide_heart(observations: list[Observation], width: HeartWidth | None) -> list[Observation]:
    """A heart that measures clearly wide is said to be possibly enlarged, whatever its score."""
    if not width or width.ratio < ENLARGED_RATIO or any(one.finding == "cardiomegaly" for one in observations):
        return observations
    if sum(one.certainty == "possible" for one in observations) >= MOST_HEDGED:
        return observations
    return [*observations, Observation("cardiomegaly", "possible", view=width.view, box=width.heart)]


def rule_out(study: StudyScores, observations: list[Observation], width: HeartWidth | None) -> tuple[str, ...]:
    """A finding is denied only under the score that kept nearly all held-out cases, and if nothing speaks for it."""
    config = study.config
    limits = config.ruled_out_below.get(study.modality, {})
    doubted = {observation.finding for observation in observations}
    users_own = doubted - built_in().keys()  # which may lie in the lungs, for all that the model knows
    doubted |= {"opacity"} if users_own or has_lung_finding(observations, config) else set()
    doubted |= {"cardiomegaly"} if width and width.ratio > NORMAL_RATIO else set()
    denied = config.denied.get(study.modality, ())
    return tuple(
        name for name in denied if name in limits and name not in doubted and study.probabilities[name] < limits[name]
    )


def is_cleared(study: StudyScores) -> bool:
    """Whether the study scores under nearly all abnormal held-out ones, and no finding is near to being stated."""
    chances, config = study.probabilities, study.config
    limit = config.ruled_out_below.get(study.modality, {}).get("abnormal")
    thresholds = config.thresholds.get(study.modality, {})
    high = [name for name in thresholds if chances[name] >= thresholds[name] and name not in config.qualifiers]
    return limit is not None and chances["abnormal"] < limit and not high


def triage(
    study: StudyScores, observations: list[Observation], measurements: dict[str, float], whole: bool
) -> tuple[str, Message]:
    """The priority, and its reason."""
    catalogue = study.config.catalogue or built_in()
    if urgent := [one for one in observations if catalogue.get(one.finding, {}).get("urgent")]:
        return "urgent", listed(urgent, catalogue)
    if measurements.get("lung_involvement", 0) >= EXTENSIVE:
        return "urgent", EXTENSIVE_DISEASE
    if observations:
        return "abnormal", listed(observations, catalogue)
    if not whole:
        return "review", NOT_WHOLE
    return ("normal", CLEARED) if is_cleared(study) else ("review", NOT_CLEARED)


def is_whole(study: StudyScores, views: np.ndarray, images: M3FMReading) -> bool:
    """Nothing is ruled out if a chest image was refused, or slices are missing from the middle of a scan."""
    if study.run_length == 1:
        unread = np.delete(images.refusal.cpu().numpy(), views)
        return bool((unread == REFUSALS.index(NOT_A_CHEST)).all())
    steps = np.diff(views) if study.step_mm is None else np.abs(np.diff(study.info("position_mm"))) / study.step_mm
    return bool(steps.max() <= GAP)


def looks_mirrored(study: StudyScores) -> bool:
    return study.images.traits is not None and bool(np.median(study.trait("mirrored")) > 0)


def sides_known(study: StudyScores) -> bool:
    """Tags are trusted, unless the pictures had to be turned. Without them, one that looks mirrored gets no side."""
    tagged = study.info("sides")
    was_turned = study.images.corrections is not None and np.mean(study.array("corrections")[:, 0] > 0) > 0.5
    return bool(((tagged == 1).all() and not was_turned) or not ((tagged == 0).any() or looks_mirrored(study)))


def cautions(study: StudyScores) -> Iterator[Message]:
    if study.run_length > 1:
        yield SMALL_NODULES if study.outlines else SERIES_NOT_VALIDATED
    if study.images.corrections is None:
        return
    was_turned, was_inverted = study.array("corrections").max(0)
    if was_turned:
        yield TURNED
    if was_inverted:
        yield INVERTED
    if looks_mirrored(study) and (study.modality == "cxr" or not sides_known(study)):
        yield MIRRORED_BUT_TAGGED if sides_known(study) else MIRRORED
    if study.modality == "cxr" and (study.trait("child") > 0).any():
        yield CHILD


def _as_given(width: HeartWidth, study: StudyScores) -> HeartWidth:
    assert study.images.corrections is not None
    turns = int(study.images.corrections[width.view, 0])
    return width._replace(heart=turned(width.heart, turns), chest=turned(width.chest, turns))


def _renumbered(assessment: Assessment, views: np.ndarray) -> Assessment:
    """With each view counted among all of the study's images, and not just the usable ones."""
    width = assessment.heart_width
    return replace(
        assessment,
        observations=tuple(replace(one, view=int(views[one.view])) for one in assessment.observations),
        heart_width=width and width._replace(view=int(views[width.view])),
        views=tuple(views.tolist()),
    )
