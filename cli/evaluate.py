"""`m3fm evaluate`: score a model, or any system's predictions, beside controls that ignore the image."""

import argparse
import json
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from .options import add_catalogue, add_columns, add_encoding, catalogue_of, languages


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("evaluate", help="score a model or a file of predictions", description=__doc__)
    system = parser.add_mutually_exclusive_group()
    several = {"nargs": "+", "action": "extend"}
    system.add_argument(
        "--model", metavar="NAME", **several, help="a checkpoint, or one a seed (default: the built-in)"
    )
    system.add_argument(
        "--predictions",
        metavar="FILE",
        type=Path,
        **several,
        help="JSON lines as `m3fm report` writes; one file a seed",
    )
    add = parser.add_argument
    add("--data", "--references", metavar="FILE", required=True, help="a manifest, or JSON lines in the report form")
    add("--split", help="train, val, test or all (default: test, if there are splits)")
    add("--train", metavar="MANIFEST", help="training reports for the controls (default: the data's train split)")
    add("--compare", metavar="FILE", type=Path, **several, help="another system's predictions; one file a seed")
    add("--lang", type=languages, metavar="en,zh", help="default: all that the system writes")
    add("--embed-with", metavar="NAME", help="the checkpoint whose shared space measures distances (default: --model)")
    add("--meteor", choices=("systems", "all", "none"), default="systems", help="`all` scores the controls too")
    add("--allow-unmatched", action="store_true", help="count studies without a prediction as refused")
    add("--skip-refused", action="store_true", help="leave refused studies out, instead of counting them as wrong")
    add("--resamples", type=int, default=1000, help="bootstrap resamples (default: 1000)")
    add("--seed", type=int, default=0, help="for resamples and shuffles")
    add_encoding(parser)
    add_columns(parser)
    add_catalogue(parser)
    add("--device", help="such as cpu or cuda")
    add("--save-predictions", metavar="FILE", type=Path, **several, help="a new JSON-lines file for each model")
    add("--html", metavar="FILE", type=Path, help="also write a page; it holds patients' images and reports")
    add("--json", action="store_true", help="print JSON instead of tables")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..evaluation.assessment import Assessment, without_refused
    from ..evaluation.matching import read_run
    from ..evaluation.metrics.bootstrap import check_resampling
    from ..evaluation.model import Space, run_model
    from ..evaluation.references import read_references
    from ..evaluation.rendering.tables import to_text
    from ..processing.catalogue import spellings

    models = [] if args.predictions else args.model or [None]
    _check_outputs(args, len(models))
    check_resampling(args.resamples, args.seed)
    read = partial(
        read_references, args.data, args.split, args.train, bool(models), args.encoding, columns=dict(args.columns)
    )
    references = read(catalogue=catalogue_of(args))
    runs = [read_run(path, references, args.allow_unmatched) for path in args.predictions or ()]
    rivals = [read_run(path, references, args.allow_unmatched) for path in args.compare or ()]
    space = Space(load_model(args.embed_with, args.device)) if args.embed_with else None
    for name, path in zip(models, args.save_predictions or [None] * len(models), strict=True):
        model = load_model(name, args.device)
        catalogue = references.catalogue | model.model.config.catalogue
        if not runs and spellings(catalogue) != spellings(references.catalogue):  # it was taught names for the labels
            references = read(catalogue=catalogue)
        with path.open("x", encoding="utf-8") if path else nullcontext() as file:
            runs.append(run_model(model, references, args.lang or model.languages, file))
        space = space or Space(model)
    if args.skip_refused:
        references, kept = without_refused(references, runs + rivals)
        runs, rivals = kept[: len(runs)], kept[len(runs) :]

    assessment = Assessment(references, runs, rivals, space, args.lang, args.meteor, args.resamples, args.seed)
    result = assessment.result()
    print(json.dumps(result, ensure_ascii=False, allow_nan=False) if args.json else to_text(result))
    if args.html:
        from ..evaluation.rendering.page import render_page

        system = ", ".join(str(name or "the default checkpoint") for name in args.predictions or models)
        args.html.write_text(render_page(assessment, result, system, args.data), encoding="utf-8")
    return 0


def load_model(name: str | None, device: str | None) -> Any:
    from ..inference.drafter import Drafter

    return Drafter(name, device)


def _check_outputs(args: argparse.Namespace, models: int) -> None:
    """Before the slow work, not after it."""
    saves = args.save_predictions or []
    if saves and not len(saves) == len(set(saves)) == models:
        raise ValueError("--save-predictions takes one file for each model that is run")
    if args.html and args.html.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{args.html}: the page's name must end in .html")
    for path in filter(None, [*saves, args.html]):
        if not path.parent.is_dir():
            raise ValueError(f"{path}: there is no folder {path.parent}")
        if path in saves and path.exists():
            raise ValueError(f"{path} exists; score it with --predictions, or choose another name")
