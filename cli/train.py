"""`m3fm train`: run a recipe."""

import argparse
import logging
from pathlib import Path
from typing import Any

from .. import training
from .options import add_columns, add_data, data_of


def add_parser(commands: Any) -> None:
    summary = "train a checkpoint by a recipe"
    parser = commands.add_parser(
        "train",
        help=summary,
        description=f"{summary}. Any further --key value sets a key of the recipe, such as --stages.0.epochs 2.",
        allow_abbrev=False,
    )
    names = ", ".join(sorted(path.stem for path in (Path(training.__file__).parent / "recipes").glob("*.yaml")))
    parser.add_argument("recipe", metavar="RECIPE", help=f"a YAML file, or one of: {names}")
    add_data(parser, "recipe")
    add_columns(parser)
    parser.add_argument("--output", type=Path, metavar="DIR", help="default: runs/RECIPE; an unfinished run resumes")
    parser.add_argument("--keep-work", action="store_true", help="keep each stage's checkpoint and the feature caches")
    parser.set_defaults(run=run, takes_overrides=True)


def run(args: argparse.Namespace) -> int:
    from ..training.recipe import read_recipe

    recipe, data = read_recipe(args.recipe, args.overrides), data_of(args)
    for source in recipe.sources:
        if args.columns and not source.layout:
            source.options = source.options | {"columns": dict(args.columns)}

    from ..training.runner import train

    logging.basicConfig(format="%(message)s")
    logging.getLogger("m3fm").setLevel(logging.INFO)
    output = train(recipe, data, args.output or Path("runs") / Path(args.recipe).stem, args.keep_work)
    print(f"The checkpoint is in {output}")
    return 0
