"""Margin alignment, on the toy problem."""

import csv
import json

import numpy as np
import pytest
import torch
import toy
from containers import save_dicom
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageOps
from toy import train, weights
from transformers import AutoModel, AutoProcessor, AutoTokenizer

from m3fm.cli import main
from m3fm.heads import Patches, PatchHead
from m3fm.losses import margin_loss
from m3fm.processing.lexicon import State, read_findings
from m3fm.training.pretrained import adopt_text_encoder, text_encoder_config
from m3fm.training.stages.margin import unstandardise
from m3fm.training.text.vocabulary import byte_tokenizer, grow_tokenizer

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
AUTOENCODER = {"stage": "multimedlm", "tune_text_encoder": True, "noise": 0, "input_dropout": 0, "batch_size": 16}
MARGIN = {"stage": "margin", "margin": 4, "head": "patches", "learning_rate": 0.01, "batch_size": 16}
REPORTS = {
    (False, False): "The lungs are clear.",
    (True, False): "There is an opacity in the left lung.",
    (False, True): "There is an opacity in the right lung.",
    (True, True): "There are opacities in both lungs.",
}


def views(left, right, seed):
    """Only the second view, which looks unlike the first, shows the right lung's spot."""
    return toy.chest("cxr", left, False, seed), ImageOps.invert(toy.chest("cxr", False, right, seed))


def save_study(folder, left, right, seed):
    images = zip(("PA", "LL"), views(left, right, seed), strict=True)
    return [save_dicom(folder / view, np.asarray(image), ViewPosition=view) for view, image in images]


def write_studies(folder):
    rows = []
    for row, (sides, report) in enumerate(list(REPORTS.items()) * 16):
        save_study(folder / str(row), *sides, row)
        split = "val" if row >= 48 else "train"
        rows.append([f"{row}/PA|{row}/LL", report, row, split, "cxr"])
    with (folder / "studies.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["image", "report_en", "patient", "split", "modality"], *rows])
    return folder / "studies.csv"


def recipe(folder, stages, **model):
    config = toy.CONFIG | {"condition_on_findings": False}
    settings = {"model": {"config": config, **model}, "languages": ["en"], "sources": [{"views": "all"}]}
    return toy.write_recipe(folder, [*stages, *toy.SCORES], text={"keep": "all", "min_patients": 5}, **settings)


def test_the_loss_is_the_papers():
    images, texts = torch.tensor([[0.0, 0.0], [0.0, 1.0]]), torch.tensor([[3.0, 4.0], [0.0, 1.0]])
    matching = torch.eye(2).bool()  # at distances 5 and 0; the others are at 1 and √18
    assert margin_loss(images, texts, matching, ~matching, 3) == pytest.approx((25 / 2 / 2 + 4 / 2 / 2) / 2)
    assert margin_loss(images, texts, matching, matching & False, 3) == pytest.approx(25 / 2 / 2 / 2)


@given(st.integers(0, 1000))
def test_a_head_is_moved_out_of_the_standardised_space_exactly(seed):
    torch.manual_seed(seed)
    head, patches = PatchHead(6, 8, 4), Patches(torch.randn(3, 9, 6), torch.randn(3, 6))
    before, mean, scale = head(patches), torch.randn(4), torch.rand(4)
    unstandardise(head, mean, scale)
    torch.testing.assert_close(head(patches), mean + scale * before)


def test_generate_reports_what_only_the_views_together_show(toy_checkpoint, tmp_path, capsys):
    stages = [AUTOENCODER | {"epochs": 25, "learning_rate": 0.005}, MARGIN | {"epochs": 25, "tuned_blocks": "all"}]
    path = recipe(tmp_path, stages, backbone=str(toy_checkpoint))
    assert train(path, write_studies(tmp_path), tmp_path / "model", "--keep-work") == 0
    written, final = weights(tmp_path / "model/.work/1-multimedlm/done"), weights(tmp_path / "model")
    changed = {
        name.removeprefix("m3fm.").split(".")[0] for name in final if not torch.equal(final[name], written[name])
    }
    assert "vision_model" in changed
    assert not changed & {"decoder", "text_model", "text_projection"}

    model, processor = (auto.from_pretrained(tmp_path / "model") for auto in (AutoModel, AutoProcessor))
    studies = [save_study(tmp_path / f"new-{place}", *sides, 999) for place, sides in enumerate(REPORTS)]
    texts = processor.batch_decode(
        model.generate(**processor(images=studies, return_tensors="pt")), skip_special_tokens=True
    )
    said = [read_findings(text, "en") for text in texts]
    assert [tuple(own.get(side) == State.PRESENT for side in ("left_lung", "right_lung")) for own in said] == [*REPORTS]

    def report(checkpoint, *paths):
        capsys.readouterr()
        main(["report", *map(str, paths), "--model", str(checkpoint), "--json"])
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    records = report(tmp_path / "model", *(frontal.parent for frontal, _ in studies))
    assert [(record["reports"]["en"], record["warnings"]) for record in records] == [(text, []) for text in texts]
    assert "error" not in report(tmp_path / "model", studies[0][1])[0]
    assert "a lateral view" in report(toy_checkpoint, studies[0][1])[0]["error"]  # which learnt frontal ones only


def test_early_stopping_keeps_the_best_weights(tmp_path):
    manifest = write_studies(tmp_path)
    lines = manifest.read_text().splitlines()
    swapped = [line.replace("left", "@").replace("right", "left").replace("@", "right") for line in lines[49:]]
    manifest.write_text("\n".join(lines[:49] + swapped))  # the better it learns, the worse it validates
    stages = [AUTOENCODER | {"epochs": 5}, MARGIN | {"epochs": 10_000, "patience": 2, "trainer": {"warmup_steps": 0}}]
    assert train(recipe(tmp_path, stages), manifest, tmp_path / "model", "--keep-work") == 0
    figures = json.loads((tmp_path / "model/training.json").read_text())["stages"][1]["validation"]
    (best,) = (tmp_path / "model/.work/2-margin").glob("checkpoint-*/trainer_state.json")
    losses = [log["eval_loss"] for log in json.loads(best.read_text())["log_history"] if "eval_loss" in log]
    assert figures["best_epoch"] == len(losses) < 50
    assert figures["loss"] == pytest.approx(min(losses))


@torch.no_grad()
def test_a_pretrained_text_encoder_reads_our_tokens_as_it_reads_its_own():
    texts = ["The lungs are clear.", "There is fluid on the left, and the heart is large."]  # one piece a word
    reports = [(str(patient), text) for patient in range(2) for text in texts]
    tokenizer = grow_tokenizer(byte_tokenizer(["en"], 64), reports, ["en"], 200, 2, phrases=False)
    config = text_encoder_config(MINILM)
    config.vocab_size = len(tokenizer)
    ours, original = AutoModel.from_config(config).eval(), AutoModel.from_pretrained(MINILM)
    adopt_text_encoder(ours, tokenizer, MINILM)
    for text in texts:
        expected = original(**AutoTokenizer.from_pretrained(MINILM)(text, return_tensors="pt")).last_hidden_state
        actual = ours(**tokenizer(text, return_tensors="pt")).last_hidden_state
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_a_recipe_takes_pretrained_encoders_by_name(tmp_path, capsys):
    manifest, frozen = write_studies(tmp_path), AUTOENCODER | {"epochs": 0.2, "tune_text_encoder": False}
    path = recipe(tmp_path, [frozen, MARGIN | {"head": "linear"}], text_encoder=MINILM)
    assert train(path, manifest, tmp_path / "model", "--model.backbone", "timm/densenet121.ra_in1k") == 0
    model, original = AutoModel.from_pretrained(tmp_path / "model").m3fm, AutoModel.from_pretrained(MINILM)
    torch.testing.assert_close(model.text_model.encoder.state_dict(), original.encoder.state_dict())
    assert not model.vision_projection.value_and_score.weight.any()  # the paper's head is one fully connected layer
    assert model.vision_projection.summary.weight.any()
    assert train(path, manifest, tmp_path / "other", "--model.backbone", "./missing") == 1
    assert "model.backbone: cannot load ./missing" in capsys.readouterr().err
