"""Train a new classifier on a tenth of Shenzhen by the documented commands, and score it beside controls.

python benchmarks/own_data.py labels DATA WORK [--split val] [--key value]...

What a command has already left in WORK is used again. Any further --key value goes to `m3fm train`.
"""

import argparse
import time
from pathlib import Path

from commands import m3fm

from m3fm.data.manifest.reader import read_manifest
from m3fm.evaluation.metrics.classification import auc_interval
from m3fm.inference.drafter import Drafter
from m3fm.inference.studies.discovery import study_from_files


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("use", choices=["labels"])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--split", default="val", choices=["val", "test"])
    args, overrides = parser.parse_known_args()
    labels(args, overrides)
    print(f"{time.process_time():.0f} CPU-seconds in all.")


if __name__ == "__main__":
    main()
