"""`m3fm publish`: put a checkpoint, or a Space that runs it, on the Hugging Face Hub."""

import argparse
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory
from typing import Any


def add_parser(commands: Any) -> None:
    summary = "publish a checkpoint on the Hugging Face Hub, in one commit, private unless asked"
    parser = commands.add_parser("publish", help=summary, description=summary)
    add = parser.add_argument
    add("checkpoint", metavar="CHECKPOINT", help="a saved folder, or `default` for the bundled checkpoint")
    add("name", metavar="ORG/NAME", help="the repository")
    add("--public", action="store_true", help="let anyone see it")
    add("--dry-run", action="store_true", help="list what would be sent, and send nothing")
    add("--keep", type=Path, metavar="DIR", help="keep the repository's files in this new folder, to read them")
    add("--space", action="store_true", help="publish a Space that runs the demo on the checkpoint")
    add(
        "--evaluation",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "FILE"),
        help="a data set's name and the output of `m3fm evaluate --json` on it, for the card; may be repeated",
    )
    add(
        "--widget", type=Path, nargs="*", metavar="IMAGE", help="images to publish as examples; default: m3fm's example"
    )
    add("--terms", type=Path, metavar="FILE", help="Markdown with your data's credits and your terms, for the card")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from huggingface_hub.utils import validate_repo_id

    validate_repo_id(args.name)
    if "/" not in args.name:
        raise ValueError(f"name the repository with its owner, as in your-name/{args.name}")
    if args.keep and args.keep.exists():
        raise ValueError(f"{args.keep} exists: --keep takes a new folder")
    try:
        terms = args.terms.read_text("utf-8-sig") if args.terms else None
    except UnicodeDecodeError:
        raise ValueError(f"{args.terms} is not UTF-8 text") from None

    from ..hub_cards.evaluations import read_evaluations
    from ..hub_cards.space import MODEL, stage_space
    from ..hub_cards.staging import stage_model
    from ..hub_cards.upload import staged_files, upload

    evaluations = read_evaluations(args.evaluation)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "repository")
        if args.space:
            stage_space(folder)
        target, loaded_as = (folder / MODEL, MODEL) if args.space else (folder, args.name)
        stage_model(args.checkpoint, target, loaded_as, evaluations, args.widget, terms)
        if args.keep:
            copytree(folder, args.keep)
        for name, path in staged_files(folder).items():
            print(f"{path.stat().st_size:>13,}  {name}")
        if args.dry_run:
            print(f"Dry run: nothing was sent to {args.name}, which would be {'public' if args.public else 'private'}.")
        else:
            print(f"Published: {upload(folder, args.name, args.public, args.space)}")
    return 0
