"""The bootstrap, classification, clinical accuracy and degeneration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from m3fm.evaluation.controls import shuffles
from m3fm.evaluation.metrics.bootstrap import Resampler, interval, share_tally
from m3fm.evaluation.metrics.classification import auc_interval, ranking, youden_threshold
from m3fm.evaluation.metrics.degeneration import (
    classifier_disagreement,
    cut_off,
    fault_tallies,
    language_disagreement,
    loops,
)
from m3fm.evaluation.records import Case, Prediction
from m3fm.evaluation.scoring import score_reports

scored = st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=10, max_size=30).map(
    lambda rows: [np.array(column) for column in zip(*rows, (True, 2), (False, 3), strict=True)]
)


@given(scored)
def test_every_resample_ranks_as_scikit_learn_does(columns):
    truth, scores = columns
    resampler = Resampler([i // 2 for i in range(len(truth))], 100)
    auc, precision = ranking(resampler, np.arange(len(truth)), truth, scores)
    for draw in range(3):
        rows = np.repeat(np.arange(len(truth)), resampler.counts[draw][resampler.patient])
        if len(set(truth[rows])) == 1:
            assert np.isnan(auc[draw])
        else:
            assert auc[draw] == pytest.approx(roc_auc_score(truth[rows], scores[rows]))
            assert precision[draw] == pytest.approx(average_precision_score(truth[rows], scores[rows]))


@given(scored)
def test_threshold_maximises_youden(columns):
    truth, scores = columns
    alarms, hits, _ = roc_curve(truth, scores)
    said = scores >= youden_threshold(truth, scores)
    assert said[truth].mean() - said[~truth].mean() == pytest.approx((hits - alarms).max())


def test_copies_of_a_patient_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    truth = np.arange(40) % 2
    scores = rng.normal(truth)
    copied = truth.repeat(9), scores.repeat(9)
    once = auc_interval(truth, scores)
    assert auc_interval(*copied, patients=np.arange(40).repeat(9).tolist()) == pytest.approx(once)
    assert np.ptp(auc_interval(*copied)) < np.ptp(once) / 2


def test_intervals_cover_the_truth_about_95_times_in_100():
    rng, rows = np.random.default_rng(0), np.arange(300)
    resampler = Resampler((rows // 3).tolist(), 400)
    samples = (rng.normal(size=100).repeat(3) + rng.normal(size=300) for _ in range(300))
    ends = [interval(resampler.figures(share_tally("x", rows, sample))["x",]) for sample in samples]
    assert 0.91 < np.mean([low < 0 < high for low, high in ends]) < 0.98


def test_auc_is_undefined_or_refused_rather_than_zero():
    assert np.isnan(auc_interval([1] * 9, range(9))).all()
    assert auc_interval([0, 1], [0.1, 0.9]) == pytest.approx((1, np.nan, np.nan), nan_ok=True)
    for truth, scores in (([0, 1], [0.5]), ([0, -1], [0.1, 0.2]), ([0, 1], [0.1, np.nan])):
        with pytest.raises(ValueError, match="labels"):
            auc_interval(truth, scores)


@given(st.lists(st.tuples(st.sampled_from(["ct", "cxr"]), st.sampled_from("abcdef")), min_size=1, max_size=20))
def test_shuffles_keep_the_modality_and_change_the_patient(rows):
    cases = [Case(input="", modality=modality, patient=patient) for modality, patient in rows]
    for order in shuffles(cases, 0):
        assert sorted(order) == list(range(len(rows)))
        for own, other in zip(rows, (rows[i] for i in order), strict=True):
            alike = [row for row in rows if row[0] == own[0]]
            assert own[0] == other[0]
            assert own != other or 2 * max(map(alike.count, alike)) > len(alike)


@pytest.mark.parametrize(
    ("lang", "left", "right", "denied", "hedged"),
    [
        ("en", "Nodule in the left lung.", "Nodule in the right lung.", "No nodule.", "Possible left lung nodule."),
        ("zh", "左肺见结节。", "右肺见结节。", "未见结节。", "左肺可疑结节。"),
    ],
)
def test_side_negation_and_uncertainty(lang, left, right, denied, hedged):
    swapped = score_reports([right, left, denied], [left, right, denied], lang)
    assert (swapped["side_accuracy"], swapped["certainty_agreement"], swapped["false_denials"]) == (0.25, 1, 0)
    negated = score_reports([denied], [left], lang)
    assert negated["finding_recall"] == 0 and negated["false_denials"] >= 0.5
    unsure = score_reports([hedged], [left], lang)
    assert (unsure["finding_f1"], unsure["certainty_agreement"]) == (1, 0)


@pytest.mark.parametrize(
    ("text", "lang", "looping", "unfinished"),
    [
        ("No effusion. No pneumothorax. A 1.5 cm nodule.", "en", False, False),
        ("Opacity in the left lobe, the left lobe, the left lobe.", "en", True, False),
        ("The lungs are clear. No effusion. The lungs are clear.", "en", True, False),
        ("No effusion. The heart", "en", False, True),
        ("there is a nodule in the", "en", False, True),
        ("a system that never punctuates", "en", False, False),
        ("左肺见结节，结节，结节。", "zh", True, False),
        ("心影不大，右肺", "zh", False, True),
    ],
)
def test_loops_and_cut_off(text, lang, looping, unfinished):
    assert (loops(text, lang), cut_off(text, lang)) == (looping, unfinished)


def test_disagreement():
    common = {"input": "", "thresholds": {"nodule": 0.5}}
    predictions = [
        Prediction(reports={"en": "Left lung nodule.", "zh": "左肺结节。"}, findings={"nodule": 0.5}, **common),
        Prediction(reports={"en": "Left lung nodule.", "zh": "右肺结节。"}, findings={"nodule": 0.1}, **common),
        Prediction(reports={"en": "No nodule."}, findings={"nodule": 0.9}, **common),
    ]
    assert language_disagreement(predictions).stats[:, 0].tolist() == [0, 1]
    assert classifier_disagreement(predictions, "en").stats[:, 0].tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("lang", "report"),
    [
        (
            "en",
            "FINDINGS: A left lung mass. It is {} mm. The cardiothoracic ratio is {}.\nIMPRESSION: A left lung mass.",
        ),
        ("zh", "影像所见：左肺可见肿块。长径约{} mm。心胸比约{}。\n诊断意见：左肺可见肿块。"),
    ],
)
def test_two_sections_and_the_records_own_numbers_are_no_fault(lang, report):
    def faults(*numbers, **record):
        prediction = Prediction(input="a", reports={lang: report.format(*numbers)}, **record)
        figures = [Resampler([None], 0).figures(tally) for tally in fault_tallies([prediction], lang)]
        return [key[0] for own in figures for key, draws in own.items() if draws[0]]

    measured = {"observations": [{"size_mm": 34}], "measurements": {"cardiothoracic_ratio": 0.463}}
    assert faults(34, 0.46, **measured) == []
    assert faults(43, 0.46, **measured) == faults(34, 0.52, **measured) == faults(34, 0.46) == ["measurements"]
