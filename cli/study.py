"""`m3fm study`: a blinded reader study, in which clinicians mark reports helpful or not."""

import argparse
import json
from pathlib import Path
from typing import Any

from .options import add_columns, add_encoding


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("study", help="export and score a blinded reader study", description=__doc__)
    steps = parser.add_subparsers(required=True, metavar="STEP")

    export = steps.add_parser("export", help="write a shuffled sheet for each reader, the images and the key")
    add = export.add_argument
    add(
        "systems", nargs="+", type=Path, metavar="PREDICTIONS", help="a JSON-lines file for each system, named after it"
    )
    add("--data", "--references", metavar="FILE", required=True, help="a manifest, or JSON lines in the report form")
    add("--output", metavar="DIR", type=Path, required=True, help="a new folder")
    add("--lang", default="en", help="the language of the reports (default: en)")
    add("--split", help="train, val, test or all (default: test, if there are splits)")
    add_columns(export)
    add("--readers", type=int, default=3, help="default: 3")
    add("--studies", type=int, default=100, help="how many to sample (default: 100)")
    add("--with-references", action="store_true", help="hide the reference reports among the systems'")
    export.set_defaults(run=run_export)

    score = steps.add_parser("score", help="score the returned sheets")
    score.add_argument("sheets", nargs="+", type=Path, metavar="SHEET", help=".xlsx or .csv")
    score.add_argument("--key", type=Path, required=True, help="the export's key.json")
    score.add_argument("--json", action="store_true", help="print JSON instead of tables")
    score.set_defaults(run=run_score)

    for step in (export, score):
        step.add_argument("--seed", type=int, default=0, help="for the sample of studies, or for the resamples")
        add_encoding(step)


def run_export(args: argparse.Namespace) -> int:
    from ..evaluation.matching import read_run
    from ..evaluation.reader_study.sheets import KEY_FILE, READER_FOLDER, export_study
    from ..evaluation.references import read_references

    references = read_references(
        args.data, args.split, needs_images=True, encoding=args.encoding, needs_truth=False, columns=dict(args.columns)
    )
    systems: dict[str, Any] = {"references": references.cases} if args.with_references else {}
    notes = list(references.notes)
    for path in args.systems:
        if path.stem in systems:
            raise ValueError(f"two systems are named {path.stem}; rename {path}")
        matched = read_run(path, references)
        systems[path.stem] = matched.predictions
        notes += matched.notes
    key = export_study(references.cases, systems, args.lang, args.output, args.readers, args.studies, args.seed)
    print(*notes, f"Wrote {key.readers} sheets on {len(key.inputs)} studies.", sep="\n")
    print(f"Hand out {args.output / READER_FOLDER}, and keep {args.output / KEY_FILE} from the readers.")
    return 0


def run_score(args: argparse.Namespace) -> int:
    from ..evaluation.reader_study.scores import read_key, read_marks, score_study, study_text

    key = read_key(args.key)
    result = score_study(key, read_marks(key, args.sheets, args.encoding), seed=args.seed)
    print(json.dumps(result, ensure_ascii=False) if args.json else study_text(result))
    return 0
