"""`m3fm report`: draft a report for each study."""

import argparse
from pathlib import Path
from typing import Any

from .options import add_model, languages, positive

SUFFIXES = {".json": "json", ".jsonl": "json", ".csv": "csv"}


def add_parser(commands: Any) -> None:
    summary = "draft unverified reports for chest radiographs and CT"
    parser = commands.add_parser("report", help=summary, description=summary)
    parser.add_argument("paths", nargs="*", metavar="PATH", help="an image, a DICOM or NIfTI file, a ZIP or a folder")
    parser.add_argument("--example", action="store_true", help="report on a radiograph that comes with the install")
    parser.add_argument("--lang", type=languages, metavar="en,zh", help="default: all of the model's languages")
    add_model(parser)
    parser.add_argument("--batch-size", type=positive, metavar="N", help="images a forward pass")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", dest="kind", action="store_const", const="json", help="one JSON line a study")
    formats.add_argument("--csv", dest="kind", action="store_const", const="csv", help="CSV that Excel opens")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="a new file; .jsonl or .csv sets the format")
    parser.add_argument("--resume", action="store_true", help="continue the run that was writing --output")
    parser.add_argument("--sr", type=Path, metavar="DIR", help="also write DICOM Structured Reports, with identifiers")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..inference.outputs.formats import in_language, render
    from ..inference.outputs.journal import check_output
    from ..inference.reporting import Destination, example_path, process_share, report, write_stdout
    from ..inference.studies.discovery import find_studies
    from ..inference.studies.loading import FailedStudy

    paths = args.paths + ([example_path()] if args.example else [])
    if not paths:
        raise ValueError("name an image, a DICOM or NIfTI file or a folder, or pass --example")
    if args.resume and not args.output:
        raise ValueError("--resume needs --output")
    rank, processes = process_share()
    if processes > 1:
        if not args.output:
            raise ValueError("several processes need --output: each writes a file of its own")
        args.output = args.output.with_stem(f"{args.output.stem}-{rank + 1}-of-{processes}")
    if args.output:
        check_output(args.output, args.resume)
    kind = args.kind or SUFFIXES.get(args.output.suffix.lower() if args.output else "", "text")

    studies = list(find_studies(paths))[rank::processes]
    failed = [s for s in studies if isinstance(s, FailedStudy) and not (args.model and s.with_laterals)]
    refused = [{"input": study.input, "error": in_language(study.error, args.lang or ())} for study in failed]
    if len(refused) == len(studies) and not args.output and kind != "csv":  # say so now: the model is slow to load
        write_stdout("".join(render(record, kind, ()) for record in refused))
        return 1

    from ..errors import SCORES_ONLY
    from ..inference.drafter import Drafter

    drafter = Drafter(args.model, args.device, args.batch_size)
    if not drafter.languages:
        raise ValueError(SCORES_ONLY)
    langs = args.lang or list(drafter.languages)
    if unknown := [lang for lang in langs if lang not in drafter.languages]:
        raise ValueError(f"the model writes {', '.join(drafter.languages)}, not {', '.join(unknown)}")
    return int(report(drafter, studies, langs, Destination(kind, args.output, args.resume, args.sr)) > 0)
