"""Training and reporting in several processes, and in processes that are killed."""

import json
import multiprocessing
import signal
import socket
import subprocess
import sys

import launched
import pytest
import torch
import toy
from toy import train, weights

from m3fm.checkpoint import load

FOLDED = {"cross_fit": "ct", "folds": 2, "mirror_weight": 0.1, "layout_views": 2, "tuned_blocks": 1, "cached_views": 2}
GATE = {"stage": "calibrate", "gate_images": 2, "only_validated": False}
EVERY_STAGE = [
    {"stage": "classifier", "batch_size": 16, **FOLDED},
    GATE,
    {"stage": "multimedclip", "composed": 9},
    {"stage": "multimedlm", "epochs": 0.3, "replay": 9},
    {"stage": "margin", "epochs": 2, "patience": 1},
    {"stage": "finetune", "epochs": 0.3},
    {"stage": "joint"},
]


def two_steps(folder, name, batch_size, **options):
    options |= {"max_steps": 2, "warmup_steps": 0, "logging_strategy": "steps"}
    plain = {"batch_size": batch_size, "trainer": toy.QUIET | options}
    stages = [{"stage": "multimedclip", **plain}, {"stage": "classifier", **plain}, GATE]
    return toy.write_recipe(folder, stages, name, init=str(folder / "start"))


def first_step(folder):
    log = json.loads((folder / "checkpoint-2" / "trainer_state.json").read_text())["log_history"][0]
    return log["loss"], log["grad_norm"]


@pytest.fixture(scope="module")
def launch(toy_checkpoint, tmp_path_factory):
    """The folder where two processes under `accelerate launch` left their work. They start once, which is slow."""
    folder, manifest = tmp_path_factory.mktemp("launch"), toy_checkpoint.parent / "manifest.csv"
    model, processor = load(str(toy_checkpoint))
    model.config.text_encoder_config.update({"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0})
    model.save_pretrained(folder / "start")
    processor.save_pretrained(folder / "start")
    every = toy.write_recipe(folder, EVERY_STAGE, "every", init=str(toy_checkpoint))
    images = [str(toy_checkpoint.parent / f"{row}.png") for row in range(5)]
    labelled = toy.write_labels(folder, 60)
    two = toy.command(two_steps(folder, "two", 8), manifest, folder / "two", "--keep-work")
    encoder = toy.write_recipe(folder, [{"stage": "encoder", "epochs": 0.3, "batch_size": 8}], "encoder")
    commands = [
        ({}, toy.command(encoder, manifest, folder / "encoder")),
        ({}, toy.command(every, manifest, folder / "mixed")),
        ({}, toy.command("labels", labelled, folder / "labels", "--init", toy_checkpoint, "--stages.0.epochs", 2)),
        ({}, ["report", *images, "--model", str(toy_checkpoint), "-o", str(folder / "all.jsonl")]),
        ({"ACCELERATE_MIXED_PRECISION": "no"}, two),
    ]
    (folder / "commands.json").write_text(json.dumps(commands))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--multi_gpu --num_processes 2 --mixed_precision bf16 --main_process_port {port}".split()
    launcher = [sys.executable, "-m", "accelerate.commands.launch", *options]
    subprocess.run([*launcher, launched.__file__, folder / "commands.json"], check=True, timeout=900)
    return folder


def test_every_stage_runs_in_mixed_precision_and_leaves_both_processes_alike(launch):
    first, second = (json.loads((launch / f"notes-{rank}.json").read_text()) for rank in (0, 1))
    assert first == second
    assert {stage for _, stage, kinds, _ in first if "torch.bfloat16" in kinds} == set(launched.runner.STAGES) - {
        "recalibrate"
    }
    assert [kinds for name, _, kinds, _ in first if name == "two"] == [["torch.float32"]] * 3
    assert all(tensor.isfinite().all() for tensor in weights(launch / "mixed").values())


def test_two_processes_report_each_study_once(launch):
    shares = [(launch / f"all-{rank}-of-2.jsonl").read_text("utf-8").splitlines() for rank in (1, 2)]
    assert [[json.loads(line)["input"][-5] for line in share] for share in shares] == [list("024"), list("13")]


def test_two_processes_and_accumulation_match_one_batch(launch, toy_checkpoint):
    manifest = toy_checkpoint.parent / "manifest.csv"
    assert train(two_steps(launch, "one", 16), manifest, launch / "one", "--keep-work") == 0
    recipe = two_steps(launch, "summed", 8, gradient_accumulation_steps=2)
    assert train(recipe, manifest, launch / "summed", "--keep-work") == 0
    start, one, two, summed = (weights(launch / name) for name in ("start", "one", "two", "summed"))
    text, image = "m3fm.text_projection.weight", "image_head.project.weight"
    for name, other in ((text, two), (image, two), (image, summed)):  # accumulation gathers no negatives
        assert (other[name] - one[name]).norm() < 0.02 * (one[name] - start[name]).norm()

    # Adam's step hides the gradient's scale.
    for stage, names in (("1-multimedclip", ["two"]), ("2-classifier", ["two", "summed"])):
        expected, *others = (first_step(launch / name / ".work" / stage) for name in ["one", *names])
        assert others == [pytest.approx(expected, rel=0.01)] * len(names)


def test_a_run_that_is_killed_again_and_again_ends_with_the_same_weights(toy_checkpoint, tmp_path):
    often = {"trainer": toy.QUIET | {"save_steps": 2}}
    stages = [EVERY_STAGE[0] | often, GATE, {"stage": "multimedlm", **often}]
    recipe, manifest = toy.write_recipe(tmp_path, stages), toy_checkpoint.parent / "manifest.csv"
    broken = tmp_path / "broken"
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["m3fm.training.runner"])
    for moment in (
        r"os.rename .*features-\w+\.partial",
        "open .*fold-2/checkpoint-4/trainer_state.json",
        r"open .*2-calibrate/\.partial-.*/tokenizer_config.json",
        "open .*3-multimedlm/checkpoint-6/trainer_state.json",
        "open .*broken/config.json",
    ):
        process = context.Process(target=launched.until_killed, args=(toy.command(recipe, manifest, broken), moment))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL, moment
    assert train(recipe, manifest, broken, "--seed", 1) == 1  # another run may not take the folder
    assert train(recipe, manifest, broken) == train(recipe, manifest, tmp_path / "whole") == 0
    torch.testing.assert_close(weights(broken), weights(tmp_path / "whole"), rtol=0, atol=0)
    assert [path.name for path in broken.glob(".*")] == [".gitignore"]
    assert train(recipe, manifest, broken) == 1  # nor a finished one
