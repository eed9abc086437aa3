"""A sentence decoder: what it is taught, and that what it writes is true under any search and after any tuning."""

import copy
import csv
import json
import random
import re

import pytest
import torch
import toy
from hypothesis import given
from hypothesis import strategies as st
from transformers import Seq2SeqTrainer, Seq2SeqTrainingArguments

from m3fm.checkpoint import load
from m3fm.cli import main
from m3fm.generation.grammar import Grammar
from m3fm.generation.report_writer import compose_reports, report_memory, write_reports
from m3fm.observations import Assessment, Observation
from m3fm.processing.catalogue import built_in, entry_for
from m3fm.training.growth import grow_findings
from m3fm.training.sentences import check
from m3fm.training.sentences.constraint import phrase_table
from m3fm.training.sentences.site_wording import SiteReport, extended, site_examples
from m3fm.training.sentences.wording import all_statements, corpus
from m3fm.training.stages import sentences as sentence_stage

FINDINGS = {"ct": ["opacity"], "cxr": ["opacity", "nodule", "tuberculosis", "effusion", "cardiomegaly"]}
EVERY_STATEMENT = all_statements({"ct": list(built_in()), "cxr": list(built_in())})
TINY = {"hidden_size": 32, "num_hidden_layers": 1, "intermediate_size": 64}
NORMAL = Assessment("cxr", "normal", (), ("opacity", "effusion", "cardiomegaly"), {"cardiothoracic_ratio": 0.456})


def abnormal(*observations, ruled_out=()):
    return Assessment("cxr", "abnormal", observations, ruled_out)


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(sentence_stage, "FEWEST_STEPS", 60)
    monkeypatch.setattr(sentence_stage, "CHECKED_REPORTS", 50)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sentences")
    stage = {"stage": "multimedlm", "sentences": True, "decoder": TINY, "composed": 12_000, "learning_rate": 0.01}
    recipe = toy.write_recipe(folder, [*toy.SCORES, stage], findings=FINDINGS)
    assert toy.train(recipe, toy.write_data(folder, 80), folder / "model") == 0
    return folder / "model"


@pytest.fixture(scope="module")
def loaded(checkpoint):
    return load(str(checkpoint))


def written(loaded, assessments, lang, **options):
    model, processor = loaded
    embeds = torch.randn(len(assessments), model.config.projection_dim)
    ids = write_reports(model, assessments, embeds, [lang] * len(assessments), **options)
    return processor.batch_decode(ids, skip_special_tokens=True)


def write_table(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_lexicon_reads_any_allowed_sentence_as_its_statement(lang):
    tokens, rng = {}, random.Random(0)
    grammar = Grammar(phrase_table(corpus(EVERY_STATEMENT, lang), 0, lambda text: tokens.setdefault(text, len(tokens))))
    barest = [statement for statement in EVERY_STATEMENT if len(statement.parts) <= 2]
    for statement in barest + rng.sample(EVERY_STATEMENT, 1000):
        node, text = grammar.start(statement), ""
        while node.choices:
            node = rng.choice(list(node.choices.values()))
            text += node.phrase.text
        assert check.misreading(statement, text, lang) is None, text


def test_a_report_describes_one_shadow_once_and_names_it_in_the_impression(loaded):
    shadow = Observation("tuberculosis", "possible", "right", "upper", definite_shadow=True)
    study = abnormal(shadow, Observation("opacity", side="right"), Observation("effusion", side="left"))
    (english,), (chinese,) = (written(loaded, [study], lang) for lang in ("en", "zh"))
    findings, impression = english.split("\n")
    assert findings.startswith("FINDINGS: ") and findings.count("opacity") == 1 and "right upper zone" in findings
    assert impression == "IMPRESSION: Possible tuberculosis in the right lung. Left pleural effusion."
    assert re.fullmatch("影像所见：右上肺野可?见密度增高影。.*\n诊断意见：右侧肺结核可能。左侧胸腔积液。", chinese)


def test_numbers_are_copied_and_each_sentence_names_its_observation(loaded):
    model, processor = loaded
    study = abnormal(Observation("effusion"), Observation("nodule", size_mm=137), ruled_out=("opacity", "effusion"))
    ill, well = compose_reports(model, [study, NORMAL], torch.zeros(2, 16), ["en", "zh"])
    assert "137 mm" in ill.text and "0.46" in well.text
    assert [sentence["observation"] for sentence in ill.sentences] == [0, 1, 0, 1]  # and no denial of what is seen
    assert processor.decode(well.ids, skip_special_tokens=True) == well.text
    assert (well.ids[0], well.ids[-1]) == (model.config.lang_token_id("zh"), model.config.eos_token_id)


def test_a_study_that_cannot_be_cleared_says_so(loaded):
    (text,) = written(loaded, [Assessment("ct", "review")], "en")
    assert re.fullmatch(r"FINDINGS: No definite.*\nIMPRESSION: This study cannot be called normal.*", text)


@pytest.mark.parametrize("label", ["Rib Fracture", "肋骨骨折", "{size} [EOS] 𠮷"])
def test_a_finding_added_without_training_is_stated_hedged_and_denied_under_its_name(loaded, label):
    name, entry = entry_for(label)
    model = grow_findings(loaded[0], FINDINGS | {"cxr": [*FINDINGS["cxr"], name]})
    model.config.catalogue[name] = entry
    seen = Observation(name, "possible", "left", "lower")
    studies = [abnormal(seen), Assessment("cxr", "normal", (), (name,))]
    (stated, denied), chinese = (written((model, loaded[1]), studies, lang) for lang in ("en", "zh"))
    assert f"suspicious for {label} in the left lower zone." in stated and f"no evidence of {label}." in denied
    assert f"左下肺野似见{label}" in chinese[0] and f"未见{label}" in chinese[1]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_beams": 3, "num_return_sequences": 2},
        {"do_sample": True, "temperature": 5.0, "num_return_sequences": 2},
        {"min_new_tokens": 200, "no_repeat_ngram_size": 1},
    ],
)
def test_even_a_ruined_decoder_writes_only_what_is_true(loaded, options):
    torch.manual_seed(0)
    model, copies = copy.deepcopy(loaded[0]), options.get("num_return_sequences", 1)
    for weight in model.decoder.parameters():
        weight.data.normal_()
    studies = check.random_assessments(model.config, 20, 0)
    for lang in ("en", "zh"):
        texts = written((model, loaded[1]), studies, lang, **options)
        pairs = zip((study for study in studies for _ in range(copies)), texts, strict=True)
        assert [fault for study, text in pairs if (fault := check.report_fault(study, text, lang))] == []
        assert texts[::copies] != written(loaded, studies, lang)  # the weights do choose the words


def test_the_fast_search_finds_what_transformers_does_whatever_is_in_the_batch(loaded):
    studies = check.random_assessments(loaded[0].config, 20, 1)
    together = written(loaded, studies, "en")
    assert together == written(loaded, studies, "en", renormalize_logits=True)
    assert together == [written(loaded, [study], "en")[0] for study in studies]


@given(st.integers(1, 60), st.sampled_from(["en", "zh"]))
def test_a_limit_cuts_a_report_between_sentences(loaded, most, lang):
    whole, cut = (
        compose_reports(loaded[0], [NORMAL], torch.zeros(1, 16), [lang], max_new_tokens=limit)[0]
        for limit in (None, most)
    )
    assert len(cut.ids) <= most + 1 and cut.ids == whole.ids[: len(cut.ids)]
    assert cut.sentences == whole.sentences[: len(cut.sentences)] and cut.ended == (cut == whole)


def test_a_plain_trainer_teaches_free_text_and_leaves_drafts_true(loaded, tmp_path):
    model, processor = copy.deepcopy(loaded[0]).requires_grad_(), loaded[1]
    model.m3fm.vision_model.requires_grad_(False)
    inputs = processor(images=[toy.chest("cxr")], text=["Dr Smith."], return_tensors="pt")
    example = {"pixel_values": inputs.pixel_values[0], "input_ids": inputs.input_ids[0], "labels": inputs.input_ids[0]}
    options = {"max_steps": 40, "learning_rate": 0.02, "save_strategy": "no", "use_cpu": True}
    arguments = Seq2SeqTrainingArguments(tmp_path, predict_with_generate=True, **options)
    trainer = Seq2SeqTrainer(model, arguments, train_dataset=[example])
    trainer.train()
    draft = processor.decode(trainer.predict([example]).predictions[0].clip(0), skip_special_tokens=True)
    reading = model.read(inputs.pixel_values)
    assert draft.startswith("FINDINGS: ") and check.report_fault(reading.assessments[0], draft, "en") is None
    free = model.generate(memory=report_memory(model, reading.assessments, reading.embeds))
    assert processor.batch_decode(free, skip_special_tokens=True) == ["Dr Smith."]


def test_pairs_checks_held_out_studies_and_the_joint_stage_follows_it(checkpoint, tmp_path):
    stages = [{"stage": "finetune", "batch_size": 8}, {"stage": "joint"}]
    recipe = toy.write_recipe(tmp_path, stages, format=1, init=str(checkpoint))
    assert toy.train(recipe, checkpoint.parent / "manifest.csv", tmp_path / "model") == 0
    tuned = json.loads((tmp_path / "model" / "training.json").read_text())["stages"][0]
    assert tuned["validation"]["of_images"] == 24 and tuned["validation"]["learnt_clauses"] > 0
    before, after = (toy.weights(folder)["joint_head.weight"] for folder in (checkpoint, tmp_path / "model"))
    assert not before.any() and after[:, 16:].any()  # the columns that read the report


@pytest.mark.parametrize(
    ("text", "learnt"),
    [
        ("右肺下叶见小结节影，直径约1.2cm。", ["右肺下部见结节影。"]),
        ("左肺上葉見結節影直径约12mm", ["左肺上部见结节影直径约{size} mm。"]),
        ("右肺见结节影及磨玻璃影。较前增大。考虑急性呼吸窘迫综合征。报告医师：张伟。", []),
        ("A small nodule is seen in the left upper lobe.", ["A nodule is seen in the left upper zone."]),
        ("No nodule, pleural effusion, or mass.", ["No nodule."]),
        ("Dr Smith sees a nodule. The nodule is stable. Signed by Dr Smith.", []),
    ],
)
def test_only_clauses_that_say_one_statement_in_known_words_are_learnt(text, learnt):
    lang = "en" if text.isascii() else "zh"
    reports, statements = [SiteReport(str(patient), "ct", text) for patient in range(2)], set(EVERY_STATEMENT)
    assert [example.text for example in site_examples(reports, lang, statements, (), 2)] == learnt
    assert site_examples(reports, lang, statements, (), 3) == []


def test_a_sites_wording_carries_over_to_other_places_and_to_none():
    text = "A ground glass shadow was seen under the pleura of the lower lobe of the right lung."
    learnt = site_examples([SiteReport("1", "ct", text)], "en", set(EVERY_STATEMENT), (), 1)
    texts = {example.text for example in extended(learnt, EVERY_STATEMENT)}
    places = ("in the left lung", "in the upper zone of the right lung", "under the pleura of the left lung")
    assert {f"A ground glass shadow was seen {place}." for place in places} <= texts
    assert all(text.count("lung") == 1 for text in texts)


def site_table(folder):
    text = "两肺野清晰。右侧胸腔内见少量积液。考虑急性呼吸窘迫综合征。报告医师：张伟。"
    return write_table(
        folder / "site.csv", [{"report_zh": text, "patient": row, "modality": "cxr"} for row in range(14)]
    )


def test_a_small_table_teaches_its_wording_and_template_and_nothing_else(checkpoint, loaded, tmp_path):
    template = "检查所见：{findings}\n骨骼：____\n印象：{impression}"
    options = ("--init", checkpoint, "--template.zh", json.dumps(template))
    assert toy.train("adapt", site_table(tmp_path), tmp_path / "model", *options) == 0
    study, tuned = abnormal(Observation("effusion", side="left")), load(str(tmp_path / "model"))
    assert written(tuned, [study], "zh") == ["检查所见：左侧胸腔内见积液。\n骨骼：____\n印象：左侧胸腔积液。"]
    assert written(tuned, [study, NORMAL], "en") == written(loaded, [study, NORMAL], "en")
    assert not re.search("张|窘", json.dumps(tuned[0].config.sentences, ensure_ascii=False))
    old, new = toy.weights(checkpoint), toy.weights(tmp_path / "model")
    assert all(torch.equal(old[name], new[name]) for name in old if not re.search("decoder|word_embeddings", name))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--template.zh", '"所见：{findings}"'], "{impression} once"),
        (["--template.en", '"{findings} No pleural effusion. {impression}"'], "speaks of effusion"),
        (["--template.fr", '"{findings} {impression}"'], "does not write 'fr'"),
        (["--text.min_patients", 20], "--text.min_patients"),
    ],
)
def test_a_bad_template_or_too_few_patients_is_refused(checkpoint, tmp_path, capsys, options, cause):
    assert toy.train("adapt", site_table(tmp_path), tmp_path / "model", "--init", checkpoint, *options) == 1
    assert cause in capsys.readouterr().err


def test_a_false_sentence_that_gets_into_training_fails_the_run(checkpoint, tmp_path, capsys, monkeypatch):
    def with_wrong_finding(examples, statements):
        return [
            own._replace(pieces=tuple(p._replace(text=p.text.replace("积液", "气胸")) for p in own.pieces))
            for own in examples
        ]

    monkeypatch.setattr("m3fm.training.sentences.lessons.extended", with_wrong_finding)
    assert toy.train("adapt", site_table(tmp_path), tmp_path / "model", "--init", checkpoint) == 1
    assert "fails its check" in capsys.readouterr().err
    assert not (tmp_path / "model" / "config.json").exists()


def test_a_language_is_added_from_translated_sentences(checkpoint, tmp_path):
    """The language is English with each word reversed."""

    def reversed_words(text):
        return re.sub(r"\b(?!XYZ)[A-Za-z]{2,}", lambda word: word[0][::-1].lower(), text)

    assert main(["data", "compose", "--model", str(checkpoint), "-o", str(tmp_path / "english.csv")]) == 0
    rows = list(csv.DictReader((tmp_path / "english.csv").read_text("utf-8-sig").splitlines()))
    table = write_table(
        tmp_path / "parallel.csv", [row | {"report_de": reversed_words(row["report_en"])} for row in rows]
    )
    options = ("--init", checkpoint, "--stages.0.epochs", 0.1, "--stages.0.composed", 0, "--stages.1.epochs", 1)
    assert toy.train("language", table, tmp_path / "model", *options) == 0
    tuned = load(str(tmp_path / "model"))
    studies = check.random_assessments(tuned[0].config, 30, 2)
    for study, text in zip(studies, written(tuned, studies, "de"), strict=True):
        assert text.startswith("sgnidnif: ") and check.report_fault(study, reversed_words(text), "en") is None
