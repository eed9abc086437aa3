"""The clinical rules, on made-up scores. The patient's right is the image's left."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from m3fm import M3FMConfig
from m3fm.decision.assessing import read_study
from m3fm.decision.picture_checks import put_right
from m3fm.decision.places import box_round, turned
from m3fm.decision.study_messages import MIRRORED, NOT_WHOLE
from m3fm.errors import NOT_A_CHEST, PARTIAL, REFUSALS
from m3fm.heads import OUTLINES, TRAITS
from m3fm.model_outputs import M3FMReading
from m3fm.processing.catalogue import built_in
from m3fm.states import State

SHADOWS = ["mass", "tuberculosis", "consolidation", "ground_glass", "nodule", "opacity"]
NAMES = ["pneumothorax", *SHADOWS, "effusion", "cardiomegaly", "hernia"]
RIGHT_UPPER, RIGHT_LOWER, LEFT_UPPER, LEFT_LOWER = (3, 4), (12, 4), (3, 11), (12, 11)


def by_kind(value):
    return {"ct": value, "cxr": value}


CONFIG = M3FMConfig(
    findings=by_kind([*NAMES, "abnormal"]),
    thresholds=by_kind(dict.fromkeys(NAMES, 0.25)),
    denied=by_kind(["opacity", "pneumothorax", "cardiomegaly"]),
    ruled_out_below=by_kind({"opacity": 0.1, "pneumothorax": 0.05, "cardiomegaly": 0.1, "abnormal": 0.1}),
    attributes=by_kind({name: ["side", "zone", "size"] for name in [*SHADOWS, "pneumothorax"]}),
    measured={"cxr": ["cardiothoracic_ratio"], "ct": ["lung_involvement"]},
    implied_by={"opacity": SHADOWS[:-1]},
    catalogue=built_in(),
    locates_findings=True,
    writes_sentences=True,
)


def image(kind="cxr", config=CONFIG, heart=20, lesion=None, hazy=False, refusal="", traits=(), info=(), **spots):
    """`spots` gives a finding its logits at some patches, as `{(y, x): logit}`. `lesion` is y, x and a radius."""
    maps = torch.full((len(config.finding_names), 16, 16), -6.0)
    for name, places in spots.items():
        for place, logit in places.items():
            maps[config.finding_names.index(name)][place] = logit
    outlines = dict(zip(OUTLINES, torch.full((3, 64, 64), -5.0), strict=True))
    outlines["lung"][6:58, 7:28] = outlines["lung"][6:58, 36:57] = 5
    outlines["heart"][35:55, 24 : 24 + heart] = 5
    pixels = torch.zeros(256, 256, dtype=torch.uint8)
    if lesion:
        y, x = np.ogrid[0.125:64:0.25, 0.125:64:0.25]
        depth = torch.tensor(lesion[2] - np.hypot(y - 4 * lesion[0] - 2, x - 4 * lesion[1] - 2))
        outlines["lesion"][:] = torch.nn.functional.avg_pool2d(depth[None], 4)[0] + 1  # a little too generous
        pixels[depth > 0] = 100 if hazy else 230
    known = dict(info)
    return M3FMReading(
        torch.ones(1, 2),
        maps.amax((1, 2))[None],
        torch.tensor([config.modalities.index(kind)]),
        torch.tensor([REFUSALS.index(refusal)]),
        maps=maps[None],
        attention=(3 * maps).flatten(1).softmax(1).view_as(maps)[None],
        info=torch.tensor([[known.get(key, np.nan) for key in ("width", "height", "position", "ap", "sides")]]),
        outlines=torch.stack(list(outlines.values()))[None],
        traits=torch.tensor([[5.0 if name in traits else -5.0 for name in TRAITS]]),
        pixels=pixels[None],
        corrections=torch.zeros(1, 2, dtype=torch.long),
    )


def assess(*images, config=CONFIG):
    return read_study(M3FMReading.join(images), config).assessments[0]


def said(assessment):
    return [(one.finding, one.certainty, one.side, one.zone) for one in assessment.observations]


def scan(slices, step=2.5, count=40):
    """`slices` gives the arguments of `image` for the slices that have any."""
    infos = [{"position": step * index, "width": 320, "height": 320, "sides": 1} for index in range(count)]
    return [image("ct", info=info, **slices.get(index, {})) for index, info in enumerate(infos)]


def test_a_healthy_film_is_normal():
    healthy = assess(image())
    assert (healthy.priority, healthy.observations, healthy.warnings) == ("normal", (), ())
    assert healthy.ruled_out == ("opacity", "pneumothorax", "cardiomegaly")
    assert healthy.measurements == {"cardiothoracic_ratio": 0.4}


def test_between_ruling_out_and_stating_nothing_is_said():
    doubtful = assess(image(pneumothorax={RIGHT_UPPER: -2}, abnormal={RIGHT_UPPER: -1}))
    assert (doubtful.priority, doubtful.observations, doubtful.ruled_out) == ("review", (), ("opacity", "cardiomegaly"))


def test_each_finding_has_its_own_place():
    study = assess(image(nodule={LEFT_LOWER: 2}, pneumothorax={RIGHT_UPPER: -0.5}, effusion={RIGHT_LOWER: 3}))
    assert said(study) == [
        ("pneumothorax", "possible", "right", "upper"),
        ("nodule", "present", "left", "lower"),
        ("effusion", "present", None, None),  # its side was not validated
    ]
    assert (study.priority, study.reason) == ("urgent", "Possible pneumothorax.")
    assert study.observations[1].box == (11 / 16, 12 / 16, 1 / 16, 1 / 16)


def test_one_shadow_gets_one_name():
    names = {"tuberculosis": {RIGHT_UPPER: 3}, "consolidation": {(4, 4): 1}, "nodule": {RIGHT_UPPER: -0.5}}
    assert said(assess(image(opacity={RIGHT_UPPER: 4}, **names))) == [("tuberculosis", "present", "right", "upper")]


def test_a_certain_shadow_of_uncertain_name_is_not_hedged_away():
    (observation,) = assess(image(opacity={LEFT_LOWER: 3}, consolidation={LEFT_LOWER: -0.5})).observations
    assert (observation.finding, observation.certainty, observation.definite_shadow) == (
        "consolidation",
        "possible",
        True,
    )


def test_the_other_lung_is_named_only_if_it_shows_the_finding():
    for other, side in ((2.8, "both"), (-3, "right")):
        assert assess(image(tuberculosis={RIGHT_UPPER: 3, LEFT_UPPER: other})).observations[0].side == side


@pytest.mark.parametrize("order", [1, -1])
def test_a_clear_film_does_not_hide_an_ill_one(order):
    study = assess(*[image(), image(tuberculosis={RIGHT_UPPER: 0.5})][::order])
    assert [(one.finding, one.view) for one in study.observations] == [("tuberculosis", int(order == 1))]


@pytest.mark.parametrize(
    ("heart", "logit", "ap", "stated", "denied", "ratio"),
    [
        (20, -6, 0, None, True, 0.4),
        (26, -6, 0, None, False, 0.52),
        (30, -6, 0, "possible", False, 0.6),
        (30, 2, 0, "present", False, 0.6),
        (20, -0.5, 0, None, False, 0.4),
        (20, 2, 0, "present", False, None),
        (30, 2, 1, "present", False, None),
    ],
)
def test_what_is_said_of_the_heart_agrees_with_its_ratio(heart, logit, ap, stated, denied, ratio):
    study = assess(image(heart=heart, cardiomegaly={(10, 8): logit}, info={"ap": ap}))
    assert [one.certainty for one in study.observations] == [stated] * bool(stated)
    assert ("cardiomegaly" in study.ruled_out, study.measurements.get("cardiothoracic_ratio")) == (denied, ratio)
    assert study.priority != "normal" or (logit == -6 and not stated)


def test_a_mirrored_picture_has_a_side_only_by_its_tags():
    ill = {"nodule": {LEFT_LOWER: 2}, "traits": ["mirrored"]}
    untagged, tagged = assess(image(**ill)), assess(image(info={"sides": 1}, **ill))
    assert (untagged.observations[0].side, untagged.warnings) == (None, (MIRRORED,))
    assert tagged.observations[0].side == "left"


@pytest.mark.parametrize(("radius", "name"), [(2, "nodule"), (5, "mass")])
def test_a_lesion_through_several_slices_is_one_observation_with_its_size(radius, name):
    slices = {
        index: {"nodule": {RIGHT_LOWER: 4}, "lesion": (*RIGHT_LOWER, radius - (index != 22))} for index in range(20, 25)
    }
    slices[21] = slices[23] = slices[22]
    (observation,) = assess(*scan(slices)).observations
    assert (observation.finding, observation.side, observation.view in (21, 22, 23)) == (name, "right", True)
    assert observation.size_mm == pytest.approx(2 * radius * 5, abs=2)  # a cell of the outline is 5 mm


def test_a_lesion_without_a_sure_edge_gets_no_size():
    hazy = {index: {"nodule": {RIGHT_LOWER: 4}, "lesion": (*RIGHT_LOWER, 3), "hazy": True} for index in range(20, 25)}
    assert [(one.finding, one.size_mm) for one in assess(*scan(hazy)).observations] == [("nodule", None)]


def test_a_series_needs_its_lesion_on_neighbouring_slices_in_one_place():
    lone = {20: {"opacity": {RIGHT_LOWER: 8}}}
    wandering = {20 + step: {"opacity": {place: 8}} for step, place in enumerate((RIGHT_LOWER, LEFT_UPPER, LEFT_LOWER))}
    assert [assess(*scan(slices)).priority for slices in (lone, wandering)] == ["normal", "normal"]
    assert assess(*scan(lone, step=10)).priority == "abnormal"  # no neighbour could show it
    assert assess(image("ct"), image("ct", **lone[20])).priority == "abnormal"  # chosen slices are no series


def test_a_study_that_is_not_whole_is_not_cleared():
    slices = scan({})
    for images in (slices[:15] + slices[25:], [image(), image(refusal=PARTIAL)]):
        study = assess(*images)
        assert (study.priority, study.reason, study.ruled_out) == ("review", NOT_WHOLE, ())
    assert assess(image(), image(refusal=NOT_A_CHEST)).priority == "normal"  # such as a lateral without tags


def test_a_slice_that_looks_partial_is_still_read_in_a_series():
    slices = {index: {"mass": {RIGHT_LOWER: 5}, "refusal": PARTIAL} for index in range(18, 24)}
    assert assess(*scan(slices)).observations[0].finding == "mass"


def test_a_study_needs_enough_readable_images():
    reading = read_study(M3FMReading.join([image(), *[image(refusal=PARTIAL)] * 3]), CONFIG)
    assert REFUSALS[int(reading.refusal)] == PARTIAL


SPOTS = st.dictionaries(
    st.sampled_from([*NAMES, "abnormal"]),
    st.dictionaries(st.tuples(st.integers(0, 15), st.integers(0, 15)), st.floats(-4, 4), max_size=2),
)


@given(st.sampled_from(["ct", "cxr"]), SPOTS, st.integers(16, 32))
def test_a_decision_never_contradicts_its_scores(kind, spots, heart):
    picture = image(kind, heart=heart, **spots)
    study, chances = assess(picture), dict(zip(CONFIG.finding_names, picture.logits[0].sigmoid().tolist(), strict=True))
    observed = {one.finding for one in study.observations}
    assert len({one.finding for one in study.observations if one.certainty == "possible"}) <= 2
    assert all(chances[name] > 0.2499 for name in observed - {"cardiomegaly"})
    assert all(chances[name] < CONFIG.ruled_out_below[kind][name] + 1e-4 for name in study.ruled_out)
    assert observed.isdisjoint(study.ruled_out) and not ("opacity" in study.ruled_out and observed & set(SHADOWS))
    assert (study.priority in ("abnormal", "urgent")) == bool(observed)
    assert study.priority != "normal" or max(chances.values()) < 0.2501
    assert observed or max(chance for name, chance in chances.items() if name in SHADOWS) < 0.2501
    assert all(0 <= side <= 1 for one in study.observations for side in one.box)


@given(st.integers(0, 3), st.booleans(), st.integers(0, 9))
def test_putting_right_undoes_a_turn_and_a_negative(turns, inverted, seed):
    picture = torch.rand(1, 3, 8, 8, generator=torch.Generator().manual_seed(seed))
    picture[..., 0, 0], picture[..., 1, 0] = 0, 1
    spoiled = (1 - picture if inverted else picture).rot90(turns, (2, 3))
    assert torch.allclose(put_right(spoiled, torch.tensor([[turns, inverted]])), picture, atol=1e-6)
    mask = np.zeros((8, 8), bool)
    mask[1:3, seed % 4 : 5] = True
    assert turned(box_round(mask), turns) == box_round(np.rot90(mask, turns))


WHOLE_REPORTS = M3FMConfig(
    findings={"ct": ["left_lung", "nodule", "opacity", "right_lung", "unseen"]},
    thresholds={"ct": {"left_lung": 0.7, "nodule": 0.1, "opacity": 0.5, "right_lung": 0.7}},
    denied={"ct": ["opacity", "unseen"]},
    implied_by={"opacity": ["left_lung", "nodule", "right_lung"]},
    qualifiers=["left_lung", "right_lung"],
    checkpoint_format=1,
)


def states_of(**logits):
    spots = {name: {(8, 8): logit} for name, logit in logits.items()}
    picture = image("ct", WHOLE_REPORTS, **spots)
    reading = read_study(picture, WHOLE_REPORTS)
    assert torch.equal(reading.logits, picture.logits)  # no rule rewrites a score
    return reading.assessments[0].states


def test_a_whole_report_is_told_what_a_lesion_implies():
    assert states_of() == states_of(left_lung=3) == {"opacity": State.ABSENT}  # a side alone is no lesion
    assert states_of(nodule=-1, left_lung=3) == {
        "nodule": State.UNCERTAIN,
        "opacity": State.UNCERTAIN,
        "left_lung": State.PRESENT,
    }


@pytest.mark.parametrize(("sides", "named"), [((-3, -1), [0, 1]), ((-1, -1.2), [1, 1]), ((2, -1), [1, 0])])
def test_a_whole_report_is_told_the_likelier_side(sides, named):
    states = states_of(opacity=3, left_lung=sides[0], right_lung=sides[1])
    assert [side in states for side in ("left_lung", "right_lung")] == named
