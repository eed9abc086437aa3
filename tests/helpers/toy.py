"""A toy problem that a tiny model learns in seconds: drawn chests with a bright spot in one lung, both or neither."""

import csv
import random

import numpy as np
import yaml
from PIL import Image
from safetensors.torch import load_file

from m3fm.cli import main
from m3fm.processing.lexicon import State
from m3fm.training.text.corpus import compose

TEXT = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
CONFIG = {
    "vision_config": TEXT | {"num_hidden_layers": 2, "image_size": 32, "patch_size": 8},
    "text_encoder_config": TEXT,
    "decoder": TEXT | {"hidden_size": 48, "num_hidden_layers": 2},
    "image_size": 32,
    "projection_dim": 16,
    "head_size": 32,
}
FINDINGS = ["opacity", "left_lung", "right_lung"]
QUIET = {"disable_tqdm": True, "logging_strategy": "no", "save_steps": 10_000}
STAGES = [
    {"stage": "classifier", "tuned_blocks": 1, "cached_views": 2, "epochs": 45, "learning_rate": 0.01},
    {"stage": "calibrate", "gate_images": 100},
    {"stage": "multimedclip", "epochs": 20, "learning_rate": 0.005, "composed": 20},
    {"stage": "multimedlm", "epochs": 6, "learning_rate": 0.01, "composed": 2500, "swap": 0.3},
    {"stage": "finetune", "languages": ["en"], "learning_rate": 1e-4},
    {"stage": "joint"},
]
SCORES = [{"stage": "classifier"}, {"stage": "calibrate", "gate_images": 4, "refuse": False}]  # the least a model needs


def chest(modality, left=False, right=False, seed=0):
    """The patient's right is the image's left."""
    y, x = np.mgrid[-1:1:64j, -1:1:64j]
    image = np.where(np.hypot(x, y) < 1.05, 0.75, 0.0) if modality == "ct" else 0.6 + 0.3 * y
    for centre, ill in ((-0.45, right), (0.45, left)):
        image[np.hypot((x - centre) / 0.33, y / 0.65) < 1] = 0.1
        image[np.hypot(x - centre, y) < 0.25 * ill] = 1
    noise = np.random.default_rng(seed).normal(0, 0.03, image.shape)
    return Image.fromarray((255 * (image + noise).clip(0, 1)).astype(np.uint8))


def write_data(folder, count=160, extra_text=lambda row: ""):
    rows = []
    for row in range(count):
        modality, left, right = ("ct", "cxr")[row % 2], row % 8 in (2, 3, 6, 7), row % 8 > 3
        chest(modality, left, right, row).save(folder / f"{row}.png")
        states = {"opacity": State.PRESENT if left or right else State.ABSENT}
        states |= {side: State.PRESENT for side, ill in (("left_lung", left), ("right_lung", right)) if ill}
        reports = compose(states, modality, random.Random(row))
        rows.append(
            {"image": f"{row}.png", "modality": modality, "patient": row, "split": "val" if row % 80 >= 56 else "train"}
            | {f"report_{lang}": text + extra_text(row) for lang, text in reports.items()}
        )
    with (folder / "manifest.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return folder / "manifest.csv"


def write_recipe(folder, stages=STAGES, name="recipe", **changes):
    recipe = {
        "model": {"config": CONFIG},
        "findings": {"ct": FINDINGS, "cxr": [*FINDINGS, "effusion"]},
        "denied": {"ct": ["opacity"], "cxr": ["opacity"]},
        "not_assessed": {"ct": ["lymph_nodes"]},
        "text": {"new_tokens": 340, "min_patients": 5},
        "stages": [stage if stage["stage"] == "calibrate" else {"trainer": QUIET} | stage for stage in stages],
    }
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(recipe | changes), "utf-8")
    return folder / f"{name}.yaml"


def write_labels(folder, count):
    """Radiographs without reports or splits. `left_spot` is a label that the toy model lacks."""
    lines = ["image,labels,patient,modality"]
    for row in range(count):
        left, right = row % 2, row % 4 > 1
        chest("cxr", left, right, 1000 + row).save(folder / f"{row}.png")
        labels = "|".join(["left_spot"] * left + ["opacity"] * (left or right)) or "No Finding"
        lines.append(f"{row}.png,{labels},{row},cxr")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"


def command(recipe, manifest, output, *options):
    return [str(word) for word in ("train", recipe, "--data", manifest, "--output", output, *options)]


def train(*arguments):
    return main(command(*arguments))


def weights(folder):
    return load_file(folder / "model.safetensors")
