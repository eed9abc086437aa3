"""Time to the first training step, and peak memory, on made-up manifests up to MIMIC-CXR's size. Linux only.

python benchmarks/streaming.py [--rows N...] [--recipe base] [--key value]...

The model is tiny, so that it hides neither figure. Any further --key value goes to `m3fm train`.
"""

import argparse
import csv
import json
import multiprocessing
import os
import random
import re
import tempfile
import time
from pathlib import Path
from typing import Any

from PIL import Image

STEPS = 10
LAYERS = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
TINY = {"vision_config": LAYERS, "text_encoder_config": LAYERS, "decoder": LAYERS, "head_size": 32}
PARTS = (
    "There is|There may be|There is no|We see|The film shows|No evidence of",
    "a small|a large|mild|moderate|severe|faint|dense|patchy|streaky|focal",
    "effusion|opacity|atelectasis|edema|consolidation|nodule|scarring|pneumothorax|pneumonia|thickening",
    "in the left|in the right|near the left|near the right|over the left|over the right",
    "base|apex|lung|hilum|upper lobe|lower lobe|mid zone|costophrenic angle",
)


def write(path: Path, rows: int) -> None:
    """Six sentences a report, from 50,000 with 5,000 made-up words. Every row names the same image."""
    rng = random.Random(0)
    rare = ["".join(rng.choices("aeioulmnrstcdp", k=7)) for _ in range(5000)]
    pool = [" ".join([*(rng.choice(part.split("|")) for part in PARTS), rng.choice(rare)]) for _ in range(50_000)]
    Image.effect_noise((256, 256), 50).save(path.with_name("chest.png"))
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "report_en", "labels", "patient", "modality"])
        for row in range(rows):
            report = ". ".join(rng.choices(pool, k=6)) + "."
            writer.writerow(["chest.png", report, ("No Finding", "edema|mass")[row % 2], row // 6, "cxr"])


def train(words: list[str], first_step: Any) -> None:
    from m3fm.cli import main
    from m3fm.training.trainer import PlannedTrainer

    step = PlannedTrainer.training_step

    def counted(trainer: Any, *args: Any) -> Any:
        first_step.value = first_step.value or time.process_time()
        if trainer.state.global_step == STEPS:
            os._exit(0)
        return step(trainer, *args)

    PlannedTrainer.training_step = counted  # type: ignore[method-assign, assignment]
    os._exit(main(words))


def measure(words: list[str]) -> str:
    """The system may drop a mapped file's pages at any time, so they are counted apart from private memory."""
    context = multiprocessing.get_context("spawn")
    first_step, peaks = context.Value("d"), {"RssAnon": 0, "VmRSS": 0}
    process = context.Process(target=train, args=(words, first_step))
    process.start()
    while process.is_alive():
        for name, size in re.findall(r"(RssAnon|VmRSS):\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peaks[name] = max(peaks[name], int(size) // 1024)
        time.sleep(0.02)
    if process.exitcode:
        raise SystemExit(process.exitcode)
    return f"{first_step.value:.0f} | {peaks['RssAnon']} | {peaks['VmRSS']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--rows", type=int, nargs="+", default=[37_700, 377_000])
    parser.add_argument("--recipe", default="base")
    args, overrides = parser.parse_known_args()
    lines = ["rows | file MB | CPU s to the first step, imports included | peak private MB | with mapped files"]
    for rows in args.rows:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "manifest.csv")
            write(path, rows)
            words = ["train", args.recipe, "--data", str(path), "--output", f"{folder}/model", "--sources", "[{}]"]
            figures = measure([*words, "--model", json.dumps({"config": TINY}), *overrides])
            lines.append(f"{rows} | {path.stat().st_size >> 20} | {figures}")
    print("", *lines, sep="\n")


if __name__ == "__main__":
    main()
