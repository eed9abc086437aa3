"""Does a series keep a small lesion, and stay normal without one? Stacks of COV-CTR's validation slices.

python benchmarks/stacks.py DATA [--model NAME]

Normal slices are few, so each is also shifted, mirrored and shaded. A stack is runs of three views of one slice.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from m3fm.data.converters.registry import convert
from m3fm.decisions import UNCERTAIN, M3FMReading, decide, merge_views
from m3fm.inference.drafter import Drafter
from m3fm.processing.lexicon import State, read_findings
from m3fm.training.images.augmentation import Augmentation

STACKS = 300
NORMAL_VIEWS = 12


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model")
    args = parser.parse_args()
    drafter, rng = Drafter(args.model), np.random.default_rng(0)
    model, images = drafter.model, drafter.processor.image_processor
    normal, diseased = [], []
    for index, row in enumerate(row for row in convert("cov_ctr", args.data / "cov_ctr") if row["split"] == "val"):
        ill = read_findings(row["report_zh"], "zh").get("opacity", State.ABSENT) >= State.UNCERTAIN
        numbers = (0, 2, 4) if ill else range(NORMAL_VIEWS)
        views = np.stack(
            [Augmentation.draw(0, index, number).apply(images.square(row["images"][0])) for number in numbers]
        )
        reading = model.read_images(torch.from_numpy(images.pixel_values(views)))
        if reading.readable[0]:
            (diseased if ill else normal).append(reading)

    def abnormal(views: M3FMReading) -> bool:
        states = decide(merge_views(views, model.config), model.config)[1]
        return bool(states[0, model.config.finding_names.index("opacity")] >= UNCERTAIN)

    def background(pool: list[M3FMReading], runs: int) -> list[M3FMReading]:
        return [pool[i].rows(rng.integers(NORMAL_VIEWS, size=3).tolist()) for i in rng.integers(len(pool), size=runs)]

    alone = [np.mean([abnormal(views.rows([0])) for views in pool]) for pool in (diseased, normal)]
    print(f"called abnormal alone: {alone[0]:.2f} of {len(diseased)} diseased, {alone[1]:.2f} of {len(normal)} normal")
    for penalty in sorted({0, 0.25, 0.5, model.config.series_penalty}):
        model.config.series_penalty = penalty
        for name, pools in (("one patient", [[views] for views in normal]), ("all patients", [normal])):
            found, alarms = [], []
            for stack in range(STACKS):
                runs = background(pools[stack % len(pools)], 100)
                alarms.append(abnormal(M3FMReading.join(runs)))
                runs[50] = diseased[stack % len(diseased)]
                found.append(abnormal(M3FMReading.join(runs)))
            print(f"penalty {penalty}, normal slices of {name}: called abnormal with a lesion", end=" ")
            print(f"{np.mean(found):.2f}, without {np.mean(alarms):.2f}")


if __name__ == "__main__":
    main()
