"""`m3fm calibrate`: set the thresholds for a site's own studies, with no training."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .options import add_columns, add_encoding


def share(text: str) -> float:
    value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    if not 0 < value <= 1:
        raise argparse.ArgumentTypeError("give a share, such as 0.95 or 95%")
    return value


def add_parser(commands: Any) -> None:
    summary = "fit the probabilities and thresholds to your labelled studies, with no training"
    parser = commands.add_parser("calibrate", help=summary, description=summary)
    parser.add_argument("--data", type=Path, required=True, metavar="MANIFEST", help="its test rows are not read")
    parser.add_argument("--sensitivity", type=share, default=0.9, help="the share of each finding's cases to state")
    parser.add_argument("--model", metavar="NAME", help="a saved folder or a Hub name; default: the bundled model")
    parser.add_argument("--output", type=Path, default=Path("runs/calibrated"), metavar="DIR", help="a new folder")
    parser.add_argument("--modality", choices=("cxr", "ct"), help="for rows that give none")
    add_encoding(parser)
    add_columns(parser)
    parser.set_defaults(run=run)


def table(figures: dict[str, dict[str, Any]]) -> Iterator[str]:
    keys = ("threshold", "sensitivity", "specificity")
    yield f"{'Before -> after':<28}{'cases':>12}" + "".join(f"{key:>16}" for key in keys)
    for kind, findings in figures.items():
        for name, row in sorted(findings.items()):
            changes = (f"{row['before'][key]:.2f} -> {row['after'][key]:.2f}" for key in keys)
            cases = f"{row['positives']} of {row['images']}"
            yield f"{f'{name} ({kind})':<28}{cases:>12}" + "".join(f"{change:>16}" for change in changes)


def run(args: argparse.Namespace) -> int:
    from ..checkpoint import TRAINING
    from ..training.recipe import Recipe
    from ..training.runner import train

    recipe = Recipe.model_validate(
        {
            "init": args.model or "default",
            "sources": [{"modality": args.modality, "val_share": 0, "options": {"columns": dict(args.columns)}}],
            "stages": [{"stage": "recalibrate", "sensitivity": args.sensitivity}],
            "encoding": args.encoding,
        }
    )
    output = train(recipe, args.data, args.output)
    print("\n".join(table(json.loads((output / TRAINING).read_text("utf-8"))["stages"][-1]["validation"])))
    print("These figures are of the studies that set the thresholds. Check them on others with `m3fm evaluate`.")
    print(f"The checkpoint is in {output}")
    return 0
