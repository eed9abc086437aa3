import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from m3fm.checkpoint import BUNDLE
from m3fm.cli import main
from m3fm.data.manifest.reader import read_manifest
from m3fm.processing.lexicon import (
    LESIONS,
    QUALIFIERS,
    State,
    mentions_history,
    mentions_measurement,
    mentions_prior,
    read_findings,
)
from m3fm.training.text.corpus import MENTIONABLE, WRITABLE, compose, mention, sample_states

seeds = st.integers(0, 2**32)


@st.composite
def coherent_states(draw):
    names = st.sampled_from([name for name in WRITABLE if name not in QUALIFIERS])
    states = draw(st.dictionaries(names, st.sampled_from([State.ABSENT, State.UNCERTAIN, State.PRESENT])))
    if stated := [state for name, state in states.items() if name in LESIONS and state > State.ABSENT]:
        states["opacity"] = max(stated)
        states |= dict.fromkeys(draw(st.lists(st.sampled_from(QUALIFIERS))), State.PRESENT)
    return states


@settings(max_examples=400)
@given(coherent_states(), st.sampled_from(["ct", "cxr"]), seeds)
def test_reports_say_exactly_the_states(states, modality, seed):
    for lang, report in compose(states, modality, random.Random(seed)).items():
        assert read_findings(report, lang) == states, report
        assert not any(test(report, lang) for test in (mentions_prior, mentions_measurement, mentions_history))
        assert report.endswith((".", "。")) == bool(states)


@given(coherent_states().filter(bool), seeds)
def test_the_modality_shows(states, seed):
    radiograph, ct = (compose(states, modality, random.Random(seed)) for modality in ("cxr", "ct"))
    for lang, sign in (("en", "lung field|radiograph"), ("zh", "肺野|X线")):
        assert re.search(sign, radiograph[lang]) and not re.search(sign, ct[lang])


@given(coherent_states(), seeds)
def test_english_ct_denials_survive_a_cut_at_commas(states, seed):
    denials = {name: State.ABSENT for name in states if name in LESIONS}
    report = compose(denials, "ct", random.Random(seed))["en"]
    assert all(State.PRESENT not in read_findings(clause, "en").values() for clause in report.split(","))


def test_the_left_lung_has_no_middle_lobe():
    states = dict.fromkeys(["opacity", "left_lung", "middle_lobe"], State.PRESENT)
    reports = compose(states, "ct", random.Random(0))
    assert "middle lobe" not in reports["en"] and "中叶" not in reports["zh"]


@pytest.mark.parametrize(
    ("states", "modality", "message"),
    [
        ({"nodule": State.PRESENT, "opacity": State.UNCERTAIN}, "ct", "at least as certain"),
        ({"left_lung": State.PRESENT}, "ct", "qualifier"),
        ({"bones": State.ABSENT}, "cxr", "no wording"),
        ({}, "mri", "modality"),
    ],
)
def test_incoherent_requests_are_refused(states, modality, message):
    with pytest.raises(ValueError, match=message):
        compose(states, modality, random.Random(0))


@given(st.sets(st.sampled_from([*WRITABLE, "covid_19"])), st.sets(st.sampled_from(WRITABLE)), seeds)
def test_samples_are_allowed_and_coherent(allowed, denied, seed):
    rng = random.Random(seed)
    states = sample_states(allowed, denied, rng)
    assert set(states) <= allowed - {"covid_19"}
    assert {name for name, state in states.items() if state == State.ABSENT} <= denied
    assert read_findings(compose(states, "ct", rng)["zh"], "zh") == states


def test_samples_cover_normal_single_and_many():
    rng, allowed = random.Random(0), ["opacity", "nodule", "mass", "effusion", "hernia", "cardiomegaly"]
    samples = [sample_states(allowed, allowed, rng) for _ in range(500)]
    assert {sum(state > State.ABSENT for state in states.values()) for states in samples} == set(range(7))
    assert 0.75 < sum(len(states) == len(allowed) for states in samples) / len(samples) < 1


@given(st.sampled_from(MENTIONABLE), st.sampled_from(["ct", "cxr"]), st.integers(0, 999))
def test_a_mention_says_the_same_of_its_finding_in_both_languages(name, modality, seed):
    english, chinese = (
        read_findings(text, lang) for lang, text in mention(name, modality, random.Random(seed)).items()
    )
    assert english[name] in (State.PRESENT, State.ABSENT)
    assert (english[name] == State.ABSENT) == (chinese[name] == State.ABSENT)


def test_compose_replaces_a_file_only_when_asked(tmp_path, capsys):
    (path := tmp_path / "composed.csv").write_text("mine")
    words = ["data", "compose", "--model", str(BUNDLE), "--count", "3", "-o", str(path)]
    assert main(words) == 1 and "--overwrite" in capsys.readouterr().err and path.read_text() == "mine"
    assert main([*words, "--overwrite"]) == 0 and len(read_manifest(path)) == 3
