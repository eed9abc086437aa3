"""`m3fm experiment`: train a suite's models over seeds, and write its tables and plots. Running it again resumes."""

import argparse
import logging
from pathlib import Path
from typing import Any

from .options import add_data, data_of, positive


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("experiment", help="run a suite of experiments over seeds", description=__doc__)
    add = parser.add_argument
    add("suite", metavar="SUITE", help="a YAML file, or the built-in `papers`")
    add("shown", metavar="TABLE", nargs="*", help="the tables and maps to make (default: all)")
    add_data(parser, "suite")
    add("--output", type=Path, metavar="DIR", help="default: runs/SUITE")
    add("--seeds", type=int, nargs="+", default=[0, 1, 2], metavar="N", help="default: 0 1 2")
    add("--split", choices=("val", "test"), default="val", help="default: val; keep test for a frozen design")
    add(
        "--jobs", type=positive, default=1, metavar="N", help="runs at once; small models share a GPU well (default: 1)"
    )
    add("--page", type=Path, metavar="FILE", help="a Markdown page whose marked places get the results")
    add("--dry-run", action="store_true", help="list what is left to train or to predict")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..experiments.suite import read_suite
    from ..experiments.workspace import Workspace

    suite = read_suite(args.suite)
    known = [*suite.tables, *suite.maps]
    if unknown := [name for name in args.shown if name not in known]:
        raise ValueError(f"{args.suite} has no table or map '{unknown[0]}'; it has {', '.join(known)}")
    if len(set(args.seeds)) < len(args.seeds):
        raise ValueError("the --seeds must differ")
    if args.page and not args.page.is_file():
        raise ValueError(f"{args.page} does not exist")
    output = args.output or Path("runs") / Path(args.suite).stem
    workspace = Workspace(suite, data_of(args).resolve(), output.resolve(), args.seeds, args.split)

    from ..experiments.markdown import fill_page
    from ..experiments.results import run_suite
    from ..experiments.running import pending

    if args.dry_run:
        for (name, seed), tasks in pending(workspace, args.shown or known).items():
            steps = ["train"] * (not workspace.is_trained(name, seed)) + [f"{t.method} on {t.data}" for t in tasks]
            print(f"{name}, seed {seed}: {', '.join(steps)}")
        return 0
    logging.basicConfig(format="%(message)s")
    logging.getLogger("m3fm").setLevel(logging.INFO)
    for name, text in run_suite(workspace, args.shown or known, args.jobs):
        print(f"## {name}\n\n{text}", flush=True)
    if args.page:
        fill_page(args.page, workspace.results)
    print(f"The results are in {workspace.results}")
    return 0
