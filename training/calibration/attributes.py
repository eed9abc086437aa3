"""Check sides, zones, sizes and measurements against held-out boxes and masks. What fails is not reported."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from ...configuration_m3fm import SIDES, M3FMConfig
from ...decision.measurements import heart_width, lesion_at, longest_diameter, lung_involvement
from ...decision.observing import ROUND
from ...decision.places import Place, extent, strongest_place, zone
from ...decision.study_scores import StudyScores
from ..context import StageContext
from ..encoder.examples import Example, read_example, width_of
from ..images.image_bank import CHUNK
from ..sources import each, has, lists
from .held_out import RELIABLE_FROM

FEWEST_CASES = 5
LEAST_AGREEMENT = {"side": 0.8, "zone": 0.7, "size": 0.7, "cardiothoracic_ratio": 0.7, "lung_involvement": 0.7}
SIZE_TOLERANCE, RATIO_TOLERANCE, INVOLVEMENT_TOLERANCE = 0.2, 0.04, 0.1
SHADOWS = "lung findings"  # they share their map's form, so one with few boxes of its own is judged with the others


def true_side(example: Example, finding: str, labels: Collection[str]) -> str | None:
    """The one side that a finding is known to be on, from its box or mask, or else from the side among `labels`."""
    if finding in example.regions:
        right, left = (half.sum() for half in np.hsplit(example.regions[finding], 2))
        return "left" if right < 0.1 * left else "right" if left < 0.1 * right else None
    lungs = [side.removesuffix("_lung") for side in SIDES if side in labels]
    return lungs[0] if len(lungs) == 1 else None


def _finding_checks(
    study: StudyScores, example: Example, finding: str, in_lung: bool, side: str | None
) -> Iterator[tuple[str, bool]]:
    place = max((strongest_place(study, finding, side) for side in ("left", "right")), key=lambda one: one.logit)
    if side:
        yield "side", place.side == side
    if side and in_lung and study.modality == "cxr" and finding in example.regions and (said := zone(study, place)):
        cells = F.adaptive_avg_pool2d(torch.tensor(example.regions[finding])[None].float(), len(place.weights))[0]
        if true := zone(study, Place(side, 0.0, 0, (cells / cells.sum()).numpy())):
            yield "zone", said == true
    mask = example.outlines.get("lesion") if side and finding == "nodule" else None
    if (
        mask is not None
        and width_of(mask) >= RELIABLE_FROM
        and (lesion := lesion_at(study, place))
        and lesion.has_sure_edge
    ):
        yield "size", abs(longest_diameter(lesion.mask) / longest_diameter(mask) - 1) <= SIZE_TOLERANCE


def _measurement_checks(study: StudyScores, example: Example) -> Iterator[tuple[str, bool]]:
    masks = example.outlines
    if masks.keys() >= {"heart", "lung"} and (width := heart_width(study, any_view=True)):
        heart, chest = (np.ptp(extent(masks[name], 1) or (0, 1)) for name in ("heart", "lung"))
        yield "cardiothoracic_ratio", abs(width.ratio - heart / chest) <= RATIO_TOLERANCE
    if masks.keys() >= {"lesion", "lung"} and masks["lesion"].any():
        true = masks["lesion"].sum() / (masks["lung"] | masks["lesion"]).sum()
        yield "lung_involvement", abs(lung_involvement(study) - true) <= INVOLVEMENT_TOLERANCE


def _wider_group(finding: str, config: M3FMConfig) -> str:
    """What a finding is judged by when too few of its stated cases have a box."""
    return SHADOWS if finding in config.lung_findings else f"{finding}, stated or not,"


def _study_checks(study: StudyScores, example: Example, labels: list[str]) -> Iterator[tuple[str, str, bool]]:
    """A group of cases, an attribute, and whether this study has it right."""
    config = study.config
    yield from (("", name, right) for name, right in _measurement_checks(study, example))
    known = {*labels, *(side for side in SIDES if example.targets.get(side) == 1)}
    for finding, threshold in config.thresholds.get(study.modality, {}).items():
        in_lung, stated = finding in config.lung_findings, study.probabilities[finding] >= threshold
        if example.targets.get(finding) != 1 or not (stated if in_lung else config.catalogue[finding]["sided"]):
            continue
        # A label for the side is of the lungs, unless the finding is the only one that it can go with.
        alone = known - {*SIDES, "abnormal", "opacity"} == {finding}
        side = true_side(example, finding, known if in_lung or alone else ())
        for name, right in _finding_checks(study, example, finding, in_lung, side):
            yield from ((group, name, right) for group in (*[finding] * stated, _wider_group(finding, config)))


def _outcomes(run: StageContext, rows: np.ndarray) -> dict[tuple[str, str, str], list[bool]]:
    """By modality, group and attribute, whether each case was right."""
    config, outcomes = run.model.config, defaultdict(list)
    for chunk in np.array_split(rows, len(rows) // CHUNK + 1) if len(rows) else ():
        own = list(each(run.rows, chunk))
        pixel_values = run.processor(images=[row["images"][0] for row in own], return_tensors="pt").pixel_values
        images = run.model.eval().read_images(pixel_values)
        for place, row in enumerate(own):
            study, example = StudyScores(images.rows([place]), config), read_example(row, config, run.recipe)
            for group, name, right in (
                _study_checks(study, example, row["labels"]) if study.modality == example.modality else ()
            ):
                outcomes[study.modality, group, name].append(right)
    return outcomes


@torch.no_grad()
def validate_attributes(run: StageContext, val: np.ndarray, sizes: bool) -> dict[str, dict[str, Any]]:
    """Set `attributes` and `measured`, where there are cases to judge by. Returns each agreement and its cases."""
    config = run.model.config
    marked = [has(run.rows, name) for name in run.rows.column_names if name == "boxes" or name.endswith("_mask")]
    marked += [has(run.rows, "report_en"), *(lists(run.rows, "labels", side) for side in SIDES)]
    outcomes = _outcomes(run, val[np.any(marked, 0)[val]])
    passed = {key: np.mean(own) >= LEAST_AGREEMENT[key[2]] for key, own in outcomes.items() if len(own) >= FEWEST_CASES}

    def verdicts(before: list[str], kind: str, groups: list[str], names: list[str]) -> list[str]:
        judged = {
            name: [passed[kind, group, name] for group in groups if (kind, group, name) in passed] for name in names
        }
        return [name for name in names if (judged[name][0] if judged[name] else name in before)]

    for kind, thresholds in config.thresholds.items():
        attributes = config.attributes.setdefault(kind, {})
        for finding in thresholds.keys() - config.qualifiers:
            groups = [finding, _wider_group(finding, config)]
            names = ["side", "zone", *["size"] * (sizes and finding in ROUND)]
            attributes[finding] = verdicts(attributes.get(finding, []), kind, groups, names)
            if kind == "ct" and finding in config.lung_findings and attributes[finding][:1] == ["side"]:
                # In a scan, the zone is the height of the outlined lesion among the slices.
                attributes[finding] = list(dict.fromkeys([*attributes[finding], "zone"]))
        names = ["cardiothoracic_ratio", "lung_involvement"]
        config.measured[kind] = verdicts(config.measured.get(kind, []), kind, [""], names)
    return {
        " ".join(filter(None, key)): {"agreement": round(float(np.mean(own)), 3), "cases": len(own)}
        for key, own in sorted(outcomes.items())
    }
