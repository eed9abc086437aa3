"""Train on labels by the documented commands, and score the result.

python benchmarks/own_data.py {labels,hidden} DATA WORK [--split val] [--key value]...

`labels` trains a new classifier on a tenth of Shenzhen, and scores it beside controls. `hidden` takes effusion out of
the default model's heads and catalogue, and teaches it again under another name, from 90 films with it and 90 without.
What a command has already left in WORK is used again. Any further --key value goes to `m3fm train`.
"""

import argparse
import random
import time
from pathlib import Path

from commands import m3fm

from m3fm.checkpoint import load, save
from m3fm.data.converters.registry import convert
from m3fm.data.manifest.reader import read_manifest
from m3fm.evaluation.metrics.classification import auc_interval
from m3fm.inference.drafter import Drafter
from m3fm.inference.studies.discovery import study_from_files
from m3fm.training.growth import grow_findings

TYPED = "Meniscus Sign"


def labels(args: argparse.Namespace, overrides: list[str]) -> None:
    manifest = m3fm("data", "convert", "shenzhen", args.data / "shenzhen", output=args.work / "shenzhen.csv")
    options = ("--data", manifest, "--sources.0.fraction", 0.1, *overrides)
    drafter = Drafter(m3fm("train", "classifier", *options, output=args.work / "tuberculosis"))
    rows = [row for row in read_manifest(manifest) if row["split"] == args.split]
    records = list(drafter.draft((study_from_files(row["images"]) for row in rows), ()))
    truth = ["tuberculosis" in row["labels"] for row in rows]
    print(f"{len(rows)} images, {sum(truth)} ill; {sum('error' in r for r in records)} refused, and counted as wrong")
    scores = {
        "model": [
            r["findings"]["tuberculosis"] if "findings" in r else not ill for r, ill in zip(records, truth, strict=True)
        ],
        "age alone": [row["age"] or 0 for row in rows],
        "sex alone": [row["sex"] == "M" for row in rows],
    }
    for name, own in scores.items():
        print(
            "{}: AUC {:.3f} ({:.3f}-{:.3f})".format(name, *auc_interval(truth, own, [row["patient"] for row in rows]))
        )


def without_effusion(folder: Path) -> Path:
    if not folder.exists():
        model, processor = load()
        findings = {kind: [name for name in own if name != "effusion"] for kind, own in model.config.findings.items()}
        model = grow_findings(model, findings)
        for table in ("thresholds", "hedged_below", "ruled_out_below", "attributes"):
            for own in getattr(model.config, table).values():
                own.pop("effusion", None)
        del model.config.catalogue["effusion"]
        save(model, processor, folder, {})
    return folder


def hidden(args: argparse.Namespace, overrides: list[str]) -> None:
    rows, start = list(convert("nih", args.data / "nih")), without_effusion(args.work / "without_effusion")

    def drawn(split: str, ill: bool, most: int, seed: int) -> list[dict]:
        own = [row for row in rows if row["split"] == split and ("effusion" in row["labels"]) == ill]
        return random.Random(seed).sample(own, min(most, len(own)))

    for seed in range(3):
        lines = [
            f"{row['images'][0]},{TYPED if ill else 'No Finding'},{row['patient']},cxr"
            for ill in (True, False)
            for row in drawn("train", ill, 90, seed)
        ]
        (manifest := args.work / f"hidden-{seed}.csv").write_text("\n".join(["image,labels,patient,modality", *lines]))
        options = ("--data", manifest, "--init", start, "--seed", seed, *overrides)
        drafter = Drafter(m3fm("train", "labels", *options, output=args.work / f"hidden-{seed}"))
        for ill in (True, False):
            studies = [study_from_files(row["images"]) for row in drawn(args.split, ill, 100, 0)]
            reports = [record.get("reports", {}).values() for record in drafter.draft(studies, ["en", "zh"])]
            named = sum(sum(TYPED in report for report in both) == 2 for both in reports)
            print(f"seed {seed}: stated in both languages for {named} of {len(studies)} {'with' if ill else 'without'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("use", choices=["labels", "hidden"])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--split", default="val", choices=["val", "test"])
    args, overrides = parser.parse_known_args()
    {"labels": labels, "hidden": hidden}[args.use](args, overrides)
    print(f"{time.process_time():.0f} CPU-seconds in all.")


if __name__ == "__main__":
    main()
