"""The recipes for a site's own data, as a new user meets them."""

import csv
import json
import random
from types import SimpleNamespace

import pytest
import torch
import toy
from hypothesis import given
from hypothesis import strategies as st
from toy import train, weights

from m3fm import M3FMConfig
from m3fm.cli import main
from m3fm.data.converters.chexpert import LABELS
from m3fm.processing.lexicon import State, read_findings
from m3fm.training.images import image_bank
from m3fm.training.recipe import read_recipe
from m3fm.training.text.corpus import compose, sample_states
from m3fm.training.text.replay import Replay

TINY = ("--model", json.dumps({"config": toy.CONFIG}))


def reports(capsys, model, *images):
    capsys.readouterr()
    assert main(["report", *map(str, images), "--model", str(model), "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_a_few_labels_add_a_score_and_change_nothing_else(toy_checkpoint, tmp_path, capsys):
    options = ("--init", toy_checkpoint, "--sources.0.fraction", 0.2)  # about 11 images
    assert train("labels", toy.write_labels(tmp_path, 80), tmp_path / "model", *options) == 0
    images = [toy_checkpoint.parent / f"{row}.png" for row in (2, 3, 5)]  # CT, then a left and a right lung
    (old_ct, old_left, _), (ct, left, right) = (
        reports(capsys, m, *images) for m in (toy_checkpoint, tmp_path / "model")
    )
    assert ct | {"model": ""} == old_ct | {"model": ""}
    assert left["findings"]["left_spot"] > 0.5 > right["findings"]["left_spot"]
    assert left["findings"]["left_lung"] == pytest.approx(old_left["findings"]["left_lung"], abs=1e-4)
    assert (left["reports"], left["thresholds"].keys()) == (old_left["reports"], old_left["thresholds"].keys())
    assert left["not_assessed"] == [*old_left["not_assessed"], "left_spot"]  # no report can state it
    old, new = weights(toy_checkpoint), weights(tmp_path / "model")
    assert all(torch.equal(old[name], new[name]) for name in old if name.startswith(("gate.", "m3fm.")))


def test_a_score_that_no_report_states_counts_as_assessed_once_it_is_validated(toy_checkpoint, tmp_path):
    manifest, options = toy.write_labels(tmp_path, 80), ("--sources.0.fraction", 0.2)
    assert train("labels", manifest, tmp_path / "a", "--init", toy_checkpoint, *options) == 0
    options += ("--scores_only", "[left_spot]")
    assert train("labels", manifest, tmp_path / "b", "--init", tmp_path / "a", *options) == 0
    listed = [json.loads((tmp_path / name / "config.json").read_text())["not_assessed"]["cxr"] for name in "ab"]
    assert ["left_spot" in names for names in listed] == [True, False]


def test_a_label_that_the_images_do_not_show_is_not_learnt(toy_checkpoint, tmp_path, capsys):
    toy.chest("cxr").save(tmp_path / "a.png")
    lines = [f"a.png,{('No Finding', 'luck')[row % 2]},cxr" for row in range(60)]
    (tmp_path / "labels.csv").write_text("\n".join(["image,labels,modality", *lines]))
    options = ("--init", toy_checkpoint, "--stages.0.epochs", 1)
    assert train("labels", tmp_path / "labels.csv", tmp_path / "model", *options) == 1
    assert "none was learnt" in capsys.readouterr().err
    assert not (tmp_path / "model" / "config.json").exists()


@pytest.mark.parametrize(
    ("recipe", "options", "cause"),
    [
        ("labels", [], "'val' needs 5 patients with it"),
        ("classifier", [], "the input gate needs 30 cxr images in 'train'"),
        ("classifier", ["--sources.0.val_share", 0], "put some rows in the split 'val'"),
        ("language", [], "no ct row to train on has a report_de"),
        ("pairs", [], "no training row has an image with a report"),
    ],
)
def test_too_little_data_is_refused_before_training(toy_checkpoint, tmp_path, capsys, recipe, options, cause):
    assert train(recipe, toy.write_labels(tmp_path, 8), tmp_path / "model", "--init", toy_checkpoint, *options) == 1
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.glob("model/.work/1-*"))


def test_a_lone_column_of_reports_says_what_it_needs(toy_checkpoint, tmp_path, capsys):
    (tmp_path / "reports.csv").write_text("report_zh\n" + "双肺野清晰。\n" * 6, "gbk")
    options = ["--init", toy_checkpoint, "--stages.0.replay", 5, "--stages.0.epochs", 1]
    for advice, value in (("--encoding", "gb18030"), ("--sources.0.modality", "cxr"), ("--text.min_patients", 2)):
        assert train("adapt", tmp_path / "reports.csv", tmp_path / "model", *options) == 1
        assert advice in capsys.readouterr().err
        options += [advice, value]
    assert train("adapt", tmp_path / "reports.csv", tmp_path / "model", *options) == 0


def test_a_new_classifier_writes_no_report(tmp_path, capsys):
    manifest, options = toy.write_labels(tmp_path, 80), ("--stages.0.epochs", 3, "--stages.1.gate_images", 16)
    assert train("classifier", manifest, tmp_path / "model", *TINY, *options, "--stages.1.refuse", "false") == 0
    images, model = [str(tmp_path / name) for name in ("2.png", "1.png")], str(tmp_path / "model")
    assert main(["report", *images, "--model", model]) == 1
    assert "writes no report: use classify" in capsys.readouterr().err
    assert main(["classify", *images, "--model", model, "--json"]) == 0
    right, left = map(json.loads, capsys.readouterr().out.splitlines())
    assert left["findings"]["left_spot"] > right["findings"]["left_spot"]


SITE = {"en": "Shadows lie in the {} lung, and there is no pleural effusion.", "zh": "{}肺见阴影，未见胸腔积液。"}


@given(st.integers(0, 10_000), st.sampled_from(["en", "zh"]))
def test_replay_keeps_what_a_site_never_says_in_the_sites_own_reports(seed, lang):
    own = [SITE[lang].format(side) for side in {"en": ("left", "right"), "zh": "左右"}[lang]] * 10
    writings = SimpleNamespace(
        examples=[("ct", lang, text) for text in own], of=lambda row, lang: row[f"report_{lang}"]
    )
    replay, rng = Replay(writings), random.Random(seed)
    states = sample_states(["opacity", "effusion", "left_lung"], ["opacity", "effusion"], rng)
    row = {"composed": True, "modality": "ct", f"report_{lang}": compose(states, "ct", rng)[lang]}
    lesion, effusion = states.get("opacity") == State.PRESENT, states.get("effusion", 0) >= State.UNCERTAIN
    assert replay.needs(row, lang) == (effusion or not lesion)
    if replay.needs(row, lang):
        text = replay.of(row, lang)
        assert all(read_findings(text, lang).get(name) == states.get(name) for name in ("opacity", "effusion"))
        assert ("Shadows" in text or "阴影" in text) == lesion
        assert not (effusion and ("no pleural" in text or "未见胸腔" in text))


def write_mimic(folder, studies):
    """MIMIC-CXR-JPG's layout, with drawn chests. Every fourth study also has a lateral view."""
    tables = {"split": [["dicom_id", "study_id", "subject_id", "split"]], "metadata": [["dicom_id", "ViewPosition"]]}
    tables["chexpert"] = [["study_id", "No Finding", *LABELS]]
    for study in range(studies):
        ill, patient = study % 2, 1000 + study
        place = folder / "files" / "p10" / f"p{patient}" / f"s{study}"
        place.mkdir(parents=True)
        for view in ["LL"] * (study % 4 == 0) + ["PA"]:
            toy.chest("cxr", ill, seed=study).rotate(90 * (view == "LL")).save(place / f"{view}{study}.jpg")
            tables["split"].append([f"{view}{study}", study, patient, "validate" if study % 5 < 2 else "train"])
            tables["metadata"].append([f"{view}{study}", view])
        findings = "There is an opacity in the left lung." if ill else "The lungs are clear."
        place.with_suffix(".txt").write_text(f"INDICATION: Cough.\n\nFINDINGS: {findings}\n\nIMPRESSION: As above.")
        tables["chexpert"].append([study, 1 - ill, *(ill if name == "lung_opacity" else "" for name in LABELS)])
    for name, rows in tables.items():
        with (folder / f"mimic-cxr-2.0.0-{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)


def test_the_base_recipe_streams_mimics_layout_through_every_stage(tmp_path, monkeypatch):
    monkeypatch.setattr(image_bank, "MOST_CACHED_VIEWS", 10)  # as for the real set, which is too large to cache
    write_mimic(tmp_path, 50)
    small = "0.epochs 2 0.composed 8 1.epochs 10 1.learning_rate 0.01 2.gate_images 4 3.epochs 1 3.composed 8".split()  # noqa: SIM905
    options = [word for key, value in zip(small[::2], small[1::2], strict=True) for word in (f"--stages.{key}", value)]
    assert train("base", tmp_path, tmp_path / "model", *TINY, *options, "--text.new_tokens", 200, "--keep-work") == 0
    record = json.loads((tmp_path / "model" / "training.json").read_text())["stages"]
    assert [stage["settings"]["stage"] for stage in record] == [stage.stage for stage in read_recipe("base").stages]
    config = M3FMConfig.from_pretrained(tmp_path / "model")
    assert (config.languages, list(config.thresholds["cxr"])) == (["en", "zh"], ["opacity"])
    assert record[-1]["validation"]["cxr_mean_auc"] > 0.9
    assert not list(tmp_path.glob("model/.work/features-*"))
