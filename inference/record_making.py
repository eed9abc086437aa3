"""A study's record, from the model's decision and its reports. Nothing is decided here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..configuration_m3fm import M3FMConfig
from ..decision.study_messages import CHILD
from ..errors import NOT_A_CHEST, REFUSALS
from ..model_outputs import M3FMReading
from ..observations import Assessment, Box, Observation
from ..processing.catalogue import built_in, display_name
from ..processing.image_processing_m3fm import Prepared
from ..processing.imaging.geometry import within
from ..processing.messages import Message, localised
from .outputs.formats import Record, in_language, language_of
from .studies.loading import name_some
from .studies.study import Study, View
from .writing import Draft

OTHER_MODALITY = Message("not of the same modality as the rest", "与其余图像的检查类型不同")
CHILD_BY_TAG = Message(
    "The patient is a child, for whom the model is not validated.", "患者为儿童，模型未在儿童中验证。"
)


class ViewNote(NamedTuple):
    """What is kept of a view once its pixels are gone. `corners` are three of its square's, in the user's picture."""

    name: str
    file: str
    corners: np.ndarray
    child: bool

    @classmethod
    def of(cls, view: View, prepared: Prepared) -> "ViewNote":
        corners = [view.to_picture(within((x, y, 0, 0), prepared.box))[:2] for x, y in ((0, 0), (1, 0), (0, 1))]
        return cls(view.name, view.file, np.array(corners), bool(view.info.child))

    def to_picture(self, box: Box) -> list[float]:
        """From shares of the square that the model read to shares of the picture as the user gave it."""
        origin, axes = self.corners[0], self.corners[1:] - self.corners[0]
        ends = (origin + np.array([box[:2], np.add(box[:2], box[2:])]) @ axes).clip(0, 1).round(3)
        return [*ends.min(0).tolist(), *np.ptp(ends, axis=0).round(3).tolist()]


@dataclass
class EncodedStudy:
    """A study on its way through the model. Once read, it has either an `error` or a `reading`."""

    study: Study
    views: list[ViewNote] = field(default_factory=list)
    images: list[M3FMReading] = field(default_factory=list)
    reading: M3FMReading | None = None
    error: str | None = None


def error_record(encoded: EncodedStudy, langs: Sequence[str]) -> Record:
    return {"input": encoded.study.input, "error": in_language(encoded.error or NOT_A_CHEST, langs)}


def make_record(
    encoded: EncodedStudy, scores: dict[str, float], drafts: dict[str, Draft], config: M3FMConfig, model: str
) -> Record:
    assert encoded.reading is not None
    assessment: Assessment = encoded.reading.assessments[0]
    kind, langs, views, width = assessment.modality, list(drafts), encoded.views, assessment.heart_width
    not_assessed = list(config.not_assessed.get(kind, []))
    warnings = [*encoded.study.warnings, *_warnings(encoded, assessment, drafts)]
    landmarks: dict[str, Any] = {}
    if width:
        view = views[width.view]
        landmarks = {"view": view.name, "heart": view.to_picture(width.heart), "chest": view.to_picture(width.chest)}
    return {
        "input": encoded.study.input,
        "status": "unverified_draft",
        "modality": kind,
        "priority": assessment.priority,
        "priority_reason": in_language(assessment.reason, langs),
        "reports": {lang: draft.text for lang, draft in drafts.items()},
        "observations": [_observation(one, views[one.view]) for one in assessment.observations],
        "measurements": dict(assessment.measurements),
        "findings": scores,
        "thresholds": {name: limit for name, limit in config.thresholds.get(kind, {}).items() if name in scores},
        "not_assessed": not_assessed,
        "files": encoded.study.files,
        "key_slices": [views[index].name for index in _key_views(assessment)] if encoded.study.is_volume else [],
        "model": model,
        "warnings": [in_language(warning, langs) for warning in warnings],
        "names": {
            name: display_name(config.catalogue or built_in(), name, language_of(langs))
            for name in [*scores, *not_assessed]
        },
        "sentences": {lang: draft.sentences for lang, draft in drafts.items()},
        "landmarks": landmarks,
    }


def _observation(observation: Observation, view: ViewNote) -> dict[str, Any]:
    return {
        **{key: getattr(observation, key) for key in ("finding", "certainty", "side", "zone", "size_mm")},
        "file": view.file,
        "box": observation.box and view.to_picture(observation.box),
        "view": view.name,
    }


def _key_views(assessment: Assessment) -> list[int]:
    """The slice that shows each observation best, and its two neighbours."""
    near = {observation.view + step for observation in assessment.observations for step in (-1, 0, 1)}
    return sorted(near.intersection(assessment.views))


def _warnings(encoded: EncodedStudy, assessment: Assessment, drafts: dict[str, Draft]) -> Iterator[str]:
    if any(view.child for view in encoded.views):
        yield CHILD_BY_TAG
        yield from (warning for warning in assessment.warnings if warning != CHILD)
    else:
        yield from assessment.warnings
    unread: dict[str, list[str]] = {}
    for index in sorted(set(range(len(encoded.views))) - set(assessment.views)):
        cause = REFUSALS[int(encoded.images[index].refusal)] or OTHER_MODALITY
        unread.setdefault(cause, []).append(encoded.views[index].name)
    for cause, names in unread.items():
        yield Message(
            f"The model could not read {len(names)} of {len(encoded.views)} images ({cause}): {name_some(names)}.",
            f"{len(encoded.views)} 幅图像中有 {len(names)} 幅无法读取（{localised(cause, 'zh')}）："
            f"{localised(name_some(names), 'zh')}。",
        )
    for draft in drafts.values():
        yield from draft.warnings
