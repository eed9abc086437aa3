import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import toy
from transformers import pipeline

from m3fm import UnreadableImageError
from m3fm.cli import main
from m3fm.decision.study_messages import SERIES_NOT_VALIDATED
from m3fm.inference.studies.study import Study, View
from m3fm.inference.zero_shot import retrieve
from m3fm.processing.lexicon import State, read_findings

NOISE = np.random.default_rng(0).random((64, 64))
CASES = [(kind, left, right) for kind in ("ct", "cxr") for left in (False, True) for right in (False, True)]


def study(*images, is_volume=False):
    return Study("study", [], lambda: [View(str(i), np.array(image)) for i, image in enumerate(images)], is_volume)


def test_reports_follow_the_image_in_both_languages(toy_drafter):
    records = toy_drafter.draft([study(toy.chest(*case, seed=999)) for case in CASES], ["en", "zh"])
    for (kind, left, right), record in zip(CASES, records, strict=True):
        assert (record["modality"], record["status"], record["warnings"]) == (kind, "unverified_draft", [])
        assert record["not_assessed"] == (["lymph_nodes"] if kind == "ct" else ["effusion"])
        for lang, report in record["reports"].items():
            said = read_findings(report, lang)
            assert ("left_lung" in said, "right_lung" in said) == (left, right)
            assert (said["opacity"] == State.ABSENT) == (not left and not right)


def test_a_report_that_disagrees_is_flagged(toy_drafter, monkeypatch):
    wrong = toy_drafter.processor(text=["There is an opacity in the right lung."], return_tensors="pt").input_ids
    monkeypatch.setattr(toy_drafter.model, "generate", lambda reading, lang: wrong.expand(len(lang), -1))
    (record,) = toy_drafter.draft([study(toy.chest("ct", left=True))], ["en"])
    assert record["warnings"] == ["The en report disagrees with the probabilities on: left_lung, right_lung."]


def test_a_volume_names_its_key_slices(toy_drafter):
    slices = [toy.chest("ct", left=20 <= index < 23, seed=index) for index in range(70)]
    (record,) = toy_drafter.draft([study(*slices, is_volume=True)], ["en"])
    assert record["key_slices"] == ["20", "21", "22"]
    assert "left" in record["reports"]["en"]
    assert SERIES_NOT_VALIDATED in record["warnings"]


def test_generate_names_the_rows_that_it_refuses(toy_drafter):
    model, processor, chest = toy_drafter.model, toy_drafter.processor, toy.chest("ct")
    with pytest.raises(UnreadableImageError, match="rows 1, 2") as caught:
        model.generate(**processor(images=[chest, NOISE, np.zeros((9, 9))], return_tensors="pt"))
    assert caught.value.rows == [1, 2]
    assert len(model.generate(**processor(images=[[NOISE, chest], chest], return_tensors="pt"))) == 2


def test_bad_files_fail_alone(toy_checkpoint, tmp_path, capsys):
    good = str(toy_checkpoint.parent / "2.png")
    (tmp_path / "empty.png").touch()
    (tmp_path / "cut.png").write_bytes((toy_checkpoint.parent / "2.png").read_bytes()[:200])
    paths = [str(tmp_path / name) for name in ("missing.png", "empty.png", "cut.png")]
    for command in ("report", "classify"):
        assert main([command, *paths, good, "--model", str(toy_checkpoint), "--json"]) == 1
        *bad, record = map(json.loads, capsys.readouterr().out.splitlines())
        assert [set(line) for line in bad] == [{"input", "error"}] * 3
        assert record["findings"]["left_lung"] > record["thresholds"]["left_lung"]


def test_each_process_reports_its_share(toy_checkpoint, tmp_path, monkeypatch):
    paths = [str(toy_checkpoint.parent / f"{row}.png") for row in range(5)]
    for rank in "01":
        for name, value in {"RANK": rank, "LOCAL_RANK": "0", "WORLD_SIZE": "2"}.items():
            monkeypatch.setenv(name, value)
        assert main(["report", *paths, "--model", str(toy_checkpoint), "-o", str(tmp_path / "all.jsonl")]) == 0
    lines = [line for rank in "12" for line in (tmp_path / f"all-{rank}-of-2.jsonl").read_text("utf-8").splitlines()]
    assert sorted(json.loads(line)["input"] for line in lines) == paths


def test_a_typed_label_gets_a_probability_only_if_the_model_scores_it(toy_checkpoint, capsys):
    command = [
        "classify",
        *(str(toy_checkpoint.parent / f"{row}.png") for row in (0, 6)),
        "--model",
        str(toy_checkpoint),
    ]
    assert (
        main([*command, "--json"])
        == main([*command, "--json", "--labels", "肺内异常密度影，an opacity in the left lung"])
        == 0
    )
    well, ill, typed_well, typed_ill = map(json.loads, capsys.readouterr().out.splitlines())
    assert [r["findings"] for r in (typed_well, typed_ill)] == [
        {"肺内异常密度影": r["findings"]["opacity"]} for r in (well, ill)
    ]
    (low,), (high,) = (record["similarities"].values() for record in (typed_well, typed_ill))
    assert low < high


def test_chinese_alone_makes_all_of_the_text_chinese(toy_checkpoint, capsys):
    assert main(["report", str(toy_checkpoint.parent / "2.png"), "--model", str(toy_checkpoint), "--lang", "zh"]) == 0
    assert set(re.findall("[a-zA-Z]+", capsys.readouterr().out.split("\n", 1)[1])) == {"CT", "zh"}


def test_retrieval_passes_over_failed_studies():
    gallery = np.array([[np.nan, np.nan], [0, 1], [1, 0]])
    assert retrieve(np.array([[1, 0], [np.nan, np.nan]]), gallery).tolist() == [[2, 1], [-1, -1]]


def test_pipelines(toy_checkpoint, toy_drafter):
    chest = toy.chest("cxr", right=True)
    good, bad = pipeline("report-generation", model=str(toy_checkpoint))(
        [chest, NOISE], lang="zh", batch_size=2, num_beams=2
    )
    assert good["reports"] == next(toy_drafter.draft([study(chest)], ["zh"], num_beams=2))["reports"]
    assert bad == {"input": "image 1", "error": "不是胸部X线片或胸部CT"}
    (features,) = pipeline("image-feature-extraction", model=str(toy_checkpoint))(chest, pool=True)
    assert np.allclose(features, toy_drafter.embed_images([study(chest)])[0], atol=1e-4)


def test_a_saved_folder_loads_offline_without_the_package(toy_drafter, tmp_path):
    model, processor = toy_drafter.model, toy_drafter.processor
    model.save_pretrained(tmp_path / "saved")
    processor.save_pretrained(tmp_path / "saved")
    toy.chest("ct", left=True).save(tmp_path / "a.png")
    script = """
import sys
sys.modules.update(dict.fromkeys(["m3fm", "jieba", "pydicom", "nibabel"]))
from transformers import AutoModel, AutoProcessor
model, processor = (auto.from_pretrained("saved", trust_remote_code=True) for auto in (AutoModel, AutoProcessor))
print(model.generate(**processor(images=["a.png"], return_tensors="pt"), lang="zh").tolist())
"""
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_MODULES_CACHE": str(tmp_path / "modules")}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    here = model.generate(**processor(images=[tmp_path / "a.png"], return_tensors="pt"), lang="zh")
    assert json.loads(done.stdout) == here.tolist()
