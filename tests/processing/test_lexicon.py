import csv
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from m3fm.processing.catalogue import built_in, entry_for, with_entries
from m3fm.processing.lexicon import (
    FINDINGS,
    LANGUAGES,
    LESIONS,
    MEDICAL_WORDS_ZH,
    QUALIFIERS,
    State,
    lung_clauses,
    mentions_history,
    mentions_measurement,
    mentions_prior,
    read_findings,
)
from m3fm.processing.script import script_language


def states(short):
    """`-name` is absent, `?name` uncertain, and a bare name present."""
    marks = {"-": State.ABSENT, "?": State.UNCERTAIN}
    return {word.lstrip("-?"): marks.get(word[0], State.PRESENT) for word in short.split()}


@pytest.mark.parametrize(
    ("en", "zh", "expected"),
    [
        ("", "", ""),
        ("Both lungs remain clear.", "两肺野清晰。", "-opacity"),
        ("No edema, effusion, or\npneumothorax is seen.", "未见肺水肿、积液或气胸。", "-edema -effusion -pneumothorax"),
        ("Edema, effusion and hernia are not seen.", "肺水肿、胸水及膈疝未见。", "-edema -effusion -hernia"),
        ("No pneumothorax, small left effusion.", "无气胸，左侧少量胸水。", "-pneumothorax effusion"),
        ("No effusion but a pneumothorax.", "无积液但有气胸。", "-effusion pneumothorax"),
        ("No change in the effusion.", "胸腔积液无明显变化。", "effusion"),
        ("The pneumothorax has resolved.", "气胸已吸收。", "-pneumothorax"),
        ("The heart is not enlarged.", "心影未见明显增大。", "-cardiomegaly"),
        ("The heart is possibly enlarged.", "心影似增大。", "?cardiomegaly"),
        ("Pericardial effusion.", "心包积液。", "pericardium"),
        ("Left basal pneumonia cannot be excluded.", "左下肺炎待排。", "?opacity ?pneumonia left_lung lower_lobe"),
        ("Opacity, edema versus pneumonia.", "阴影，肺水肿或肺炎。", "opacity ?edema ?pneumonia"),
        ("Right nodule and left effusion.", "右肺结节及左侧胸腔积液。", "opacity nodule effusion right_lung"),
        ("The left lung is clear. RML mass.", "左肺清晰。右肺中叶肿块。", "opacity mass right_lung middle_lobe"),
        ("No nodule in the left upper lobe.", "左肺上叶未见结节。", "-nodule"),
        ("A nodular shadow in the mediastinum.", "纵隔内见结节影。", "mediastinum"),
        ("Low density shadow in the left chest cavity.", "左侧胸腔见低密度影。", "effusion"),
        ("A 1.5 cm solid nodule.", "见1.5cm实性结节。", "opacity nodule"),
        (
            "The texture of both lungs was clear, hairy glass flakes under the pleural mode, the edge was fuzzy.",
            "两肺纹理清晰，胸模下片状毛玻璃影，边界欠清。",
            "-increased_markings opacity ground_glass patchy subpleural ill_defined",
        ),
        ("BILATERAL STB", "两肺继发性肺结核", "opacity tuberculosis left_lung right_lung"),
    ],
)
def test_both_languages_read_alike(en, zh, expected):
    assert read_findings(en, "en") == states(expected)
    assert read_findings(zh, "zh") == states(expected)


def test_each_kind_of_sentence():
    lines = Path(__file__).with_name("sentences.txt").read_text("utf-8").splitlines()
    cases = [line.replace("\\n", "\n").split(" => ") for line in lines if line and not line.startswith("#")]
    misread = [
        (text, word)
        for text, expected in cases
        for word in expected.split()
        if (read_findings(text, script_language(text)).get(word.lstrip("-"), 0) > State.ABSENT) == (word[0] == "-")
    ]
    assert len(cases) > 600 and not misread


@pytest.mark.parametrize("lang", LANGUAGES)
def test_each_name_in_the_catalogue_is_read_as_its_finding(lang):
    findings = {name: entry for name, entry in built_in().items() if entry["kind"] in ("pattern", "diagnosis", "other")}
    for name, entry in findings.items():
        for synonym in entry["names"][lang]:
            assert read_findings(synonym, lang) == dict.fromkeys([name, *entry["implies"]], State.PRESENT), synonym


def test_a_checkpoints_own_findings_are_read_by_their_names():
    catalogue = with_entries({"metastasis": {"names": {"zh": ["转移瘤"]}, "implies": ["nodule"]}})
    catalogue |= dict(map(entry_for, ["Rib Fracture", "肺大泡(巨大)"]))
    assert read_findings("Left rib fractures. No effusion.", "en", catalogue) == states("rib_fracture -effusion")
    assert read_findings("未见Rib Fracture。", "zh", catalogue) == states("-rib_fracture")
    assert read_findings("Possible 肺大泡(巨大).", "en", catalogue) == states("?肺大泡_巨大")
    assert read_findings("左肺轉移瘤", "zh", catalogue) == states("metastasis nodule opacity left_lung")
    assert read_findings("Rib fracture.", "en") == states("bones")


WORDS = "no |or |, |. |possible |left |nodule |patchy |effusion |is |clear |lungs |blurred |"
WORDS += "with |: |resolved |liver |1) |\n|未见|可疑|，|。|左肺|结节|片|积液|模糊"
texts = st.lists(st.sampled_from(WORDS.split("|")) | st.text(max_size=3), max_size=25).map("".join)


@given(texts, st.sampled_from(LANGUAGES))
def test_any_text_reads_coherently(text, lang):
    found = read_findings(text, lang)
    opacity = found.get("opacity", State.UNMENTIONED)
    assert set(found) <= set(FINDINGS) and all(found.values())
    assert all(found[name] <= max(opacity, State.ABSENT) for name in LESIONS if name in found)
    assert all(found[name] == State.PRESENT and opacity > State.ABSENT for name in QUALIFIERS if name in found)


@given(texts, texts, st.sampled_from(LANGUAGES))
def test_sentences_are_read_apart(first, second, lang):
    a, b = read_findings(first, lang), read_findings(second, lang)
    assert read_findings(f"{first}!{second}", lang) == {name: max(a.get(name, 0), b.get(name, 0)) for name in a | b}


def test_lung_clauses_leave_out_the_stock_ones():
    report = "The thorax is even, a 1.5 cm cavity is seen; the bronchi are patent and no pleural effusion is seen."
    assert lung_clauses(report, "en") == "a 1.5 cm cavity is seen"
    assert lung_clauses("纵隔居中，右肺见空洞；气道通畅，未见胸腔积液。", "zh") == "右肺见空洞"


@pytest.mark.parametrize(
    ("mentions", "en", "zh"),
    [
        (mentions_prior, "Larger than on the prior film.", "病灶较前增大。"),
        (mentions_measurement, "It is 2x3cm.", "大小约2×3cm。"),
        (mentions_history, "A 60-year-old smoker.", "有吸烟史。"),
    ],
)
def test_what_one_image_cannot_support(mentions, en, zh):
    assert mentions(en, "en") and mentions(zh, "zh")
    assert not mentions("A nodule in the left lung, suggestive of COVID-19.", "en")
    assert not mentions("左肺上叶前段见结节影。", "zh")


@pytest.mark.parametrize("function", [read_findings, lung_clauses, mentions_prior])
def test_unknown_language_lists_the_known_ones(function):
    with pytest.raises(ValueError, match="en, zh"):
        function("Pas d'épanchement.", "fr")


def test_the_word_list_mends_jieba():
    from jieba import Tokenizer

    cutter = Tokenizer()
    for word in MEDICAL_WORDS_ZH:
        cutter.add_word(word)
    assert cutter.lcut("左肺胸膜下可见磨玻璃影") == ["左肺", "胸膜下", "可见", "磨玻璃影"]


def test_real_translations_agree(data):
    with (data / "cov_ctr" / "splits.csv").open(encoding="utf-8") as file:
        images = [row["image"] for row in csv.DictReader(file) if row["split"] == "val"]
    parts = json.loads((data / "cov_ctr" / "annotation.json").read_text("utf-8")).values()
    reports = {(row["id"], "en" if row["label2"] else "zh"): row["report"] for part in parts for row in part}
    pairs = [[read_findings(reports[image, lang], lang) for lang in LANGUAGES] for image in images]
    for name in ("ground_glass", "left_lung", "right_lung"):
        assert 0.3 < sum(name in zh for _, zh in pairs) / len(pairs) < 0.9
        assert sum(en.get(name) == zh.get(name) for en, zh in pairs) / len(pairs) >= 0.95
