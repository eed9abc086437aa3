import csv
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from m3fm.processing.lexicon import LANGUAGES, read_findings
from m3fm.training.text.cleaning import restrict, standardise
from m3fm.training.text.corpus import WRITABLE, compose, sample_states

SIDES = "opacity left_lung right_lung"


@pytest.mark.parametrize(
    ("lang", "text", "expected"),
    [
        (
            "en",
            "lung texture was enhanced.  a lamellar shadow with a fuzzy edge in the right upper lobe on CT",
            "Lung markings are increased. A patchy opacity with blurred margins in the upper lobe of the right lung "
            "on CT.",
        ),
        ("zh", "两肺胸模下见毛玻璃影,直径1.5cm", "双肺胸膜下见磨玻璃影，直径1.5cm。"),
        ("en", " . ", ""),
    ],
)
def test_standardise_mends_the_words_and_keeps_the_findings(lang, text, expected):
    assert standardise(text, lang) == expected
    assert read_findings(expected, lang) == read_findings(text, lang)


@pytest.mark.parametrize(
    ("text", "allowed", "expected"),
    [
        ("No fracture, effusion or pneumothorax. The spine is intact.", "effusion", "There is no pleural effusion."),
        ("No large effusion.", "effusion", ""),
        ("Stable mild cardiomegaly. Told Dr. XXXX. History of hernia.", "cardiomegaly", "The heart is enlarged."),
        ("There is a small left pleural effusion.", "effusion", "There is a pleural effusion."),
        ("No effusions. No effusion is seen.", "effusion", "There is no pleural effusion."),
        (
            "Small nodule and patchy consolidation are seen in the lower lobe of the left lung, with blurred margins.",
            f"{SIDES} nodule",
            "A nodule is seen in the left lung.",
        ),
        # Without the lesion, the rest would read as a normal study.
        ("A 2 cm nodule abuts the fissure. No effusion.", f"{SIDES} nodule effusion", ""),
        ("Possible effusion. The lungs are clear.", "opacity effusion", ""),
        ("纵隔居中，左肺下叶背段见小结节影，边缘欠清。", f"{SIDES} nodule ill_defined", "左肺内见结节影，边缘欠清。"),
        ("右肺见实变影，左肺见空洞影，边缘模糊。", "opacity consolidation ill_defined", "肺内见实变影。"),
        ("双肺见磨玻璃影。", "opacity ground_glass left_lung", "肺内见磨玻璃影。"),
        ("左肺见多发囊状影，未见胸腔积液。", f"{SIDES} effusion", ""),
    ],
)
def test_restrict(text, allowed, expected):
    assert restrict(text, "en" if text.isascii() else "zh", allowed.split()) == expected


@given(st.sets(st.sampled_from(WRITABLE)), st.integers(0, 2**32), st.sampled_from(LANGUAGES))
def test_restrict_adds_nothing_and_keeps_only_what_is_allowed(allowed, seed, lang):
    rng = random.Random(seed)
    states = sample_states(WRITABLE, WRITABLE, rng)
    kept = read_findings(restrict(compose(states, "ct", rng)[lang], lang, allowed), lang)
    assert set(kept) <= allowed and kept.items() <= states.items()


def test_an_endless_sentence_is_dropped():
    assert restrict("no effusion, " * 5000 + "none. The lungs are clear.", "en", WRITABLE) == "The lungs are clear."


@pytest.mark.parametrize("lang", LANGUAGES)
def test_most_real_reports_survive(data, lang):
    with (data / "cov_ctr" / "splits.csv").open(encoding="utf-8") as file:
        images = {row["image"] for row in csv.DictReader(file) if row["split"] == "val"}
    parts = json.loads((data / "cov_ctr" / "annotation.json").read_text("utf-8")).values()
    rows = [row for part in parts for row in part if row["id"] in images and row["label2"] == (lang == "en")]
    kept = [restrict(standardise(row["report"], lang), lang, WRITABLE) for row in rows]
    assert sum(map(bool, kept)) > len(rows) * 2 / 3
    assert not any(word in text for text in kept for word in ("lymph", "bronch", "shadow", "淋巴", "纵隔", "胸模"))


def test_a_report_in_two_sections_loses_only_its_headings():
    allowed = ("opacity", "effusion", "cardiomegaly")
    report = standardise("FINDINGS: The lungs are clear\nIMPRESSION: Cardiomegaly.", "en")
    assert restrict(report, "en", allowed) == "The lungs are clear. The heart is enlarged."
