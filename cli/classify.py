"""`m3fm classify`: score diseases, or any findings typed as text."""

import argparse
import re
from typing import Any

from .options import add_model


def add_parser(commands: Any) -> None:
    summary = "score diseases in chest radiographs and CT"
    parser = commands.add_parser("classify", help=summary, description=summary)
    parser.add_argument("paths", nargs="+", metavar="PATH", help="an image, a DICOM or NIfTI file, or a folder")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--labels", metavar="TEXT,...", help="findings in English or Chinese, scored zero-shot")
    source.add_argument("--with-report", action="store_true", help="score the image joined with its generated report")
    add_model(parser)
    parser.add_argument("--json", action="store_true", help="one JSON line a study")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..inference.drafter import Drafter
    from ..inference.outputs.formats import render
    from ..inference.reporting import write_stdout
    from ..inference.studies.discovery import find_studies
    from ..inference.zero_shot import score_labels

    drafter, studies = Drafter(args.model, args.device), find_studies(args.paths)
    if args.labels is None:
        records = drafter.draft(studies, (), args.with_report)
    else:
        labels = dict.fromkeys(label.strip() for label in re.split("[,，、]", args.labels) if label.strip())
        records = score_labels(drafter, studies, list(labels))
    failed = False
    for record in records:
        write_stdout(render(record, "json" if args.json else "text", ()))
        failed |= "error" in record
    return int(failed)
