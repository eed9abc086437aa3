"""What commit 73e1d49 wrote opens whole. It wrote the files here; the checkpoint's copy of its code is left out."""

import io
import json
import subprocess
import tarfile
from pathlib import Path

import pytest
import torch
import toy

from m3fm.checkpoint import load
from m3fm.cli import main
from m3fm.data.manifest.reader import read_manifest
from m3fm.inference.drafter import Drafter
from m3fm.inference.studies.study import Study, View
from m3fm.training.recipe import read_recipe

HERE = Path(__file__).parent
OUTPUTS = json.loads((HERE / "outputs.json").read_text("utf-8"))


def test_its_checkpoint_gives_the_same_scores_and_reports_even_when_saved_again(tmp_path):
    pictures = [toy.chest(*case, seed=999) for case in OUTPUTS["cases"]]
    load(str(HERE / "checkpoint"))[0].save_pretrained(tmp_path)
    for folder in (HERE / "checkpoint", tmp_path):
        drafter = Drafter(str(folder))
        reading = drafter.model.read(**drafter.processor(images=pictures, return_tensors="pt"))
        assert torch.allclose(reading.logits, torch.tensor(OUTPUTS["logits"]), atol=0.01)
        studies = [Study("", [], lambda picture=picture: [View.read("", picture)]) for picture in pictures]
        records = list(drafter.draft(studies, ["en", "zh"]))
        assert {lang: [record["reports"][lang] for record in records] for lang in ("en", "zh")} == OUTPUTS["reports"]


def test_its_manifest_opens():
    rows = read_manifest(HERE / "manifest.csv")
    assert [("tuberculosis" in row["labels"], "tuberculosis" in row["absent"]) for row in rows] == [
        (False, True),
        (True, False),
        (False, True),
    ]


def test_its_recipes_and_its_suite_open(tmp_path, data):
    command = ["git", "archive", "73e1d49", "training/recipes", "experiments/suites"]
    archive = subprocess.run(command, cwd=HERE.parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip("this copy of the repository has no history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path, filter="data")
    recipes = [read_recipe(str(path)) for path in tmp_path.glob("training/recipes/*.yaml")]
    assert len(recipes) == 12 and {recipe.format for recipe in recipes} == {1}
    assert (
        main(
            [
                "experiment",
                str(tmp_path / "experiments/suites/papers.yaml"),
                "--data",
                str(data),
                "--output",
                str(tmp_path / "runs"),
                "--dry-run",
            ]
        )
        == 0
    )
