"""Word overlap against pycocoevalcap, and the `evaluate` and `Trainer` wrappers."""

import math
import os
import re
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge

from m3fm.evaluation.metrics import meteor
from m3fm.evaluation.metrics.bootstrap import Resampler
from m3fm.evaluation.metrics.overlap import NAMES, best_constant, overlap_tally
from m3fm.evaluation.metrics.words import words
from m3fm.evaluation.scoring import score_reports
from m3fm.evaluation.trainer_metrics import build_compute_metrics

ENGLISH = [
    "A small nodule lies in the left upper lobe. No pleural effusion.",
    "Both lungs are clear. The heart is not enlarged.",
    "Patchy ground glass opacities in both lower lobes. No pleural effusion.",
    "Little nodules lying in the right upper lobe. The heart is large.",
]
CHINESE = [
    "左肺上叶有一枚小结节。未见胸腔积液。",
    "两肺野清亮，心脏不大。",
    "双肺下叶散在磨玻璃影，约1.5 cm。未见胸腔积液。",
]
texts = st.lists(st.sampled_from("abcde"), max_size=12).map(tuple)


def coco_form(pairs):
    return [{i: [" ".join(pair[side])] for i, pair in enumerate(pairs)} for side in (1, 0)]


def coco_scores(pairs):
    want, got = coco_form(pairs)
    scores = Bleu(4).compute_score(want, got, verbose=0)[0]
    return [100 * s for s in (*scores, Rouge().compute_score(want, got)[0], Cider().compute_score(want, got)[0])]


def point(tally):
    return {key[0]: draws[0] for key, draws in Resampler([None] * len(tally.rows), 0).figures(tally).items()}


@given(st.lists(st.tuples(texts, texts), max_size=8))
@example([((), ()), ((), ("a",))])
def test_overlap_equals_pycocoevalcap(pairs):
    pairs = [*pairs, (("a", "b"), ("a", "z"))]
    ours = point(overlap_tally(np.arange(len(pairs)), *zip(*pairs, strict=True)))
    assert np.nan_to_num([ours[name] for name in NAMES]) == pytest.approx(coco_scores(pairs), abs=1e-6)


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_real_reports_match_pycocoevalcap(data, lang):
    from m3fm.data.converters.registry import convert

    reports = [row[f"report_{lang}"] for row in convert("cov_ctr", data / "cov_ctr") if row["split"] == "val"]
    ours = score_reports(reports[1:], reports[:-1], lang)
    pairs = [(words(a, lang), words(b, lang)) for a, b in zip(reports[1:], reports, strict=False)]
    assert [ours[name] for name in NAMES] == pytest.approx(coco_scores(pairs), abs=0.001)


@given(st.lists(st.sampled_from(["右肺", "磨玻璃", "影", "，", "。", " ", "1.5", "cm", ",", "；", "CT", "-", "\n"])))
def test_cutting_by_clause_equals_jieba(pieces):
    import jieba

    text = "".join(pieces)
    assert list(words(text, "zh")) == [word for word in jieba.lcut(text) if re.search(r"\w", word)]


@given(st.lists(texts.filter(bool), min_size=1, max_size=6))
def test_best_constant_is_the_best(reports):
    scores = [coco_scores([(candidate, report) for report in reports])[3] for candidate in reports]
    assert scores[best_constant(reports)] == pytest.approx(max(scores))


@pytest.mark.skipif(not shutil.which("java"), reason="METEOR needs Java")
def test_meteor_matches_pycocoevalcap(monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Dfile.encoding=UTF-8")
    corpora = [
        [(words(a, lang), words(b, lang)) for a in [*reports, ""] for b in reports]
        for lang, reports in (("en", ENGLISH), ("zh", CHINESE))
    ]
    corpora[0] += [(("clear",), ()), ((), ())]
    aligned = meteor.align(pair for pairs in corpora for pair in pairs)
    theirs = Meteor()
    try:
        for pairs in corpora:
            ours = point(meteor.meteor_tally(np.arange(len(pairs)), pairs, aligned))["meteor"]
            assert ours == pytest.approx(100 * theirs.compute_score(*coco_form(pairs))[0], abs=0.001)
    finally:
        theirs.meteor_p.kill()


def test_a_hung_java_is_stopped(monkeypatch, tmp_path):
    script = f"import os, time; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid())); time.sleep(60)"
    monkeypatch.setattr(meteor, "_command", lambda: [sys.executable, "-S", "-c", script])
    monkeypatch.setattr(meteor, "START_SECONDS", 0.7)
    with pytest.raises(meteor.MeteorUnavailableError, match="stopped"):
        meteor.align([(("a",), ("b",))])
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_edge_cases_are_right_or_refused():
    single = score_reports(ENGLISH[:1], ENGLISH[:1], "en")
    assert single["bleu4"] == pytest.approx(100) and math.isnan(single["cider"])
    empty = score_reports([""] * 4, ENGLISH, "en")
    assert (empty["bleu1"], empty["cider"], empty["finding_accuracy"]) == (0, 0, 0.5)
    assert math.isnan(empty["finding_precision"])
    for predictions, references in (([], []), (["a"], [""]), (["a"], ["a", "b"]), (CHINESE[:1], CHINESE[:1])):
        with pytest.raises(ValueError, match="reference"):
            score_reports(predictions, references, "en")


def test_lung_scores_ignore_stock_clauses():
    stock = " No pleural effusion is seen. The heart is normal in size."
    scores = score_reports(["Lungs clear." + stock], ["One left apical nodule." + stock], "en")
    assert scores["rouge_l"] > 70 and scores["lung_rouge_l"] == 0


def test_metric_classes(tmp_path):
    from m3fm.evaluation import metrics

    assert metrics.RougeL(cache_dir=tmp_path).compute(predictions=CHINESE, references=CHINESE)["rouge_l"] == 100
    bleu = metrics.Bleu(cache_dir=tmp_path)
    for said, true in zip(ENGLISH[::-1], ENGLISH, strict=True):
        bleu.add(prediction=said, reference=true)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size]
    expected = score_reports(ENGLISH[::-1], ENGLISH, "en")
    assert bleu.compute(lang="en") == {name: value for name, value in expected.items() if "bleu" in name}
    with pytest.raises(ValueError, match="mix languages"):
        metrics.Cider(cache_dir=tmp_path).compute(predictions=["a", "b"], references=[ENGLISH[0], CHINESE[0]])


def test_compute_metrics_scores_each_language():
    from m3fm.training.text.vocabulary import byte_tokenizer

    tokenizer = byte_tokenizer(["en", "zh"], 256)
    labels, generated = (
        tokenizer(reports, padding=True, return_tensors="np")["input_ids"]
        for reports in (ENGLISH + CHINESE, ENGLISH + CHINESE[:1] * 3)
    )
    labels[labels == tokenizer.pad_token_id] = -100
    compute = build_compute_metrics(SimpleNamespace(tokenizer=tokenizer))
    scores = compute(SimpleNamespace(predictions=generated, label_ids=labels))
    assert (scores["en_rouge_l"], scores["en_finding_accuracy"], scores["en_distinct"]) == (100, 1, 1)
    assert (scores["zh_finding_accuracy"], scores["zh_distinct"]) == (0.5, 1 / 3)
    with pytest.raises(ValueError, match="predict_with_generate"):
        compute(SimpleNamespace(predictions=np.zeros((7, 3, 9)), label_ids=labels))
