"""Suites of experiments, on the toy problem."""

import json
import shutil

import pytest
import torch
import toy
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.nn.utils.rnn import pad_sequence

from m3fm.cli import main
from m3fm.experiments.markdown import render
from m3fm.experiments.references import group
from m3fm.experiments.running import pending
from m3fm.experiments.suite import TableSpec, read_suite
from m3fm.experiments.workspace import Workspace
from m3fm.training.feature_cache import remembered_texts
from m3fm.training.images.vision import VisionSplit
from m3fm.training.recipe import read_recipe
from m3fm.training.runner import train

SIDES = {"title": "Sides", "figure": "zh.common_accuracy"}
WAYS = ("translate", "translate_reference")
TUNED = {"title": "Tuned", "model": "tuned"}
SUITE = {
    "common_findings": ["left_lung", "right_lung"],
    "data": {"toy": {}},
    "models": {
        "tuned": {"recipe": "recipe.yaml"},
        "wrecked": {"recipe": "recipe.yaml", "set": {"init": "$tuned", "stages.0.learning_rate": 1.0}},
        "broken": {"recipe": "recipe.yaml", "set": {"sources.0.where": {"missing": "column"}}},
        "orphan": {"recipe": "recipe.yaml", "set": {"init": "$broken"}},
    },
    "tables": {
        "reports": {
            "data": "toy",
            "ceiling": True,
            "plot": True,
            "columns": [
                SIDES,
                SIDES | {"versus": "Tuned"},
                SIDES | {"within": "modality ct"},
                {"title": "Distance", "figure": "en.embedding_distance", "space": "tuned", "level": 99},
            ],
            "rows": [
                TUNED,
                *({"title": way, "model": "tuned", "method": way} for way in WAYS),
                {"title": "Wrecked", "model": "wrecked"},
                {"title": "Elsewhere", "quoted": {"Distance": "0.210"}},
            ],
        },
        "scores": {
            "data": "toy",
            "columns": [{"title": "AUC", "figure": "auc"}],
            "rows": [{"title": way, "model": "tuned", "method": way} for way in ("scores", "joint", "typed")],
        },
        "lost": {"data": "toy", "columns": [SIDES], "rows": [{"title": "Orphan", "model": "orphan"}]},
    },
    "maps": {"space": {"data": "toy", "panels": {"Tuned": "tuned"}}},
}


def experiment(folder, *words):
    paths = ("--data", folder / "manifest.csv", "--output", folder / "out", "--seeds", 0, 1)
    return main([str(word) for word in ("experiment", folder / "suite.yaml", *words, *paths)])


def rows_of(folder, name):
    (block,) = json.loads((folder / "out/results/val" / f"{name}.json").read_text("utf-8"))["blocks"]
    return block["counts"], {row["title"]: row["cells"] for row in block["rows"]}


@pytest.fixture(scope="module")
def done(toy_checkpoint, tmp_path_factory):
    """The folder of a suite that ran, but for the table whose model fails."""
    folder = tmp_path_factory.mktemp("suite")
    manifest = toy.write_data(folder)
    header, *lines = manifest.read_text("utf-8").splitlines()
    lines = [line + (",opacity" if place % 8 > 1 else ",No Finding") for place, line in enumerate(lines)]
    manifest.write_text("\n".join([f"{header},labels", *lines]), "utf-8")
    toy.write_recipe(folder, [{"stage": "finetune", "learning_rate": 1e-4}], init=str(toy_checkpoint))
    (folder / "suite.yaml").write_text(yaml.safe_dump(SUITE, sort_keys=False), "utf-8")
    assert experiment(folder, "--jobs", 2) == 1
    return folder


def test_models_beat_the_controls_that_every_table_shows(done):
    counts, rows = rows_of(done, "reports")
    assert counts == [[48, 48], [48, 48], [24, 24], [48, 48]]
    sides = {title: cells[0]["mean"] for title, cells in rows.items() if cells[0]}
    assert min(sides[title] for title in ("Tuned", *WAYS)) > 0.9
    assert sides["Constant, image ignored"] == 0.5
    assert max(sides["First row, images shuffled"], sides["Wrecked"]) < 0.7
    assert rows["Wrecked"][1]["mean"] == pytest.approx(sides["Wrecked"] - sides["Tuned"], abs=1e-5)
    assert rows["Wrecked"][1]["interval"][1] < 0
    assert len(rows["Tuned"][0]["seeds"]) == 2
    assert rows["Tuned"][3]["mean"] < rows["Constant, image ignored"][3]["mean"]
    assert rows["Elsewhere"] == [None, None, None, "0.210"]

    aucs = {title: cells[0]["mean"] for title, cells in rows_of(done, "scores")[1].items()}
    assert min(aucs[title] for title in ("scores", "joint", "Nearest training thumbnail")) > 0.9
    assert aucs["typed"] < 0.9  # it reads the shared space, and the toy model has never met such prompts
    assert aucs["Constant, image ignored"] == 0.5


def test_a_failure_stops_only_what_needs_it(done):
    written = {path.name for path in (done / "out/results/val").iterdir()}
    assert written == {"reports.json", "reports.md", "reports.png", "scores.json", "scores.md", "space.png"}
    assert "has no column 'missing'" in next(done.glob("out/models/broken/*/log.txt")).read_text()
    assert not (done / "out/models/orphan").exists()


def test_it_resumes_and_takes_nothing_stale(done, tmp_path, capsys):
    folder = shutil.copytree(done, tmp_path / "moved")

    def left():
        assert experiment(folder, "reports", "--dry-run") == 0
        return capsys.readouterr().out.splitlines()

    assert left() == []
    next(folder.glob("out/models/wrecked/seed-1-*/*.jsonl")).unlink()
    assert left() == ["wrecked, seed 1: draft on toy"]
    for name, old, new in (("recipe.yaml", "0.0001", "0.0002"), ("manifest.csv", "val", "train")):
        text = (folder / name).read_text("utf-8")
        (folder / name).write_text(text.replace(old, new, 1), "utf-8")
        assert [line.split(": ")[1].split(",")[0] for line in left()] == ["train"] * 4
        (folder / name).write_text(text, "utf-8")


def test_results_fill_a_page_and_leave_its_prose(done):
    places = "".join(f"<!-- result: {name} -->\nold\n<!-- end -->\n" for name in ("scores", "space", "lost"))
    (page := done / "page.md").write_text(f"Before\n{places}After\n", "utf-8")
    assert experiment(done, "scores", "--page", page) == 0
    text = page.read_text("utf-8")
    assert (text[:7], text[-6:], text.count("old")) == ("Before\n", "After\n", 1)
    assert (done / "out/results/val/scores.md").read_text("utf-8") in text
    assert "(page-space.png)" in text
    assert Image.open(done / "page-space.png").width > 100


@given(st.text())
def test_a_title_stays_in_its_cell(title):
    row = {"title": title, "kind": "model", "cells": [{"mean": 0.5, "seeds": [0.4, 0.6], "interval": None}]}
    block = {"title": title, "counts": [[3, 2]], "rows": [row]}
    lines = render({"columns": [{"title": title, "figure": "auc"}], "blocks": [block]}).splitlines()
    assert [line.replace("\\\\", "").replace("\\|", "").count("|") for line in lines] == [3] * 4
    assert lines[-1].endswith("| 0.500 ± 0.141 |")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"models": {"tuned": {"recipe": "paper"}}}, "no model 'orphan'"),
        ({"data": {"other": {}}}, "no data 'toy'"),
        ({"models": SUITE["models"] | {"tuned": SUITE["models"]["wrecked"]}}, "start from each other"),
        ({"tables": {"../a": SUITE["tables"]["lost"]}}, "should match pattern"),
        ({"tables": {"a": {"data": "toy", "columns": [SIDES | {"versus": "x"}], "rows": [TUNED]}}}, "names no row"),
        ({"tables": {"a": {"data": "toy", "columns": [SIDES | {"within": "men"}], "rows": [TUNED]}}}, "within"),
        ({"tables": {"a": {"data": "toy", "columns": [SIDES | {"figure": "en.blue"}], "rows": [TUNED]}}}, "figure"),
        ({"table": {}}, "did you mean 'tables'"),
    ],
)
def test_a_bad_suite_says_why(change, message, tmp_path):
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump(SUITE | change), "utf-8")
    with pytest.raises(ValueError, match=f"suite.yaml: .*{message}"):
        read_suite(str(tmp_path / "suite.yaml"))


def test_the_papers_suite_resolves_and_finds_the_leak(data, tmp_path):
    suite = read_suite("papers")
    workspace = Workspace(suite, data, tmp_path, [0], "test")
    assert {name for name, _ in pending(workspace, [*suite.tables, *suite.maps])} == set(suite.models)
    for name, leaked in (("ct", 0), ("published", 55)):
        assert group(workspace.references(name), "leaked").sum() == leaked


def test_frozen_features_are_computed_once_for_all_runs(toy_checkpoint, tmp_path, monkeypatch):
    counts, bottom = [], VisionSplit.bottom
    monkeypatch.setattr(VisionSplit, "bottom", lambda self, pixels: counts.append(len(pixels)) or bottom(self, pixels))
    path = toy.write_recipe(tmp_path, [{"stage": "finetune", "cached_views": 3}], init=str(toy_checkpoint))

    def run(name, cache, *words):
        counts.clear()
        train(read_recipe(str(path), words), toy_checkpoint.parent / "manifest.csv", tmp_path / name, cache=cache)
        return sum(counts)

    assert run("first", tmp_path / "cache") > 400
    assert run("other", tmp_path / "cache", "--seed=1", "--sources.0.fraction=0.5") == 0
    assert run("alone", None) > 400
    torch.testing.assert_close(toy.weights(tmp_path / "first"), toy.weights(tmp_path / "alone"), atol=2e-3, rtol=0)


@given(st.lists(st.lists(st.integers(1, 200), min_size=1, max_size=6), min_size=1, max_size=5))
def test_remembered_texts_are_the_encoders(toy_drafter, rows):
    encoder, ids = toy_drafter.model.m3fm, pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
    embed = remembered_texts(encoder)
    embed(ids[:1, : len(rows[0])])
    torch.testing.assert_close(embed(ids), encoder.get_text_features(ids).detach(), atol=1e-5, rtol=0)


def test_a_suite_that_asks_for_consensus_opens_and_says_that_it_was_not_run():
    rows = [TUNED | {"title": "Central", "method": "consensus"}]
    table = TableSpec.model_validate({"data": "toy", "columns": [SIDES | {"versus": "Central"}], "rows": rows})
    assert table.rows[0].method == "draft" and "not run" in table.rows[0].title == table.columns[0].versus
