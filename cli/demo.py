"""`m3fm demo`: a local web page that drafts reports for what is dropped on it, and keeps nothing."""

import argparse
import signal
from typing import Any

from .options import add_max_upload, add_model, port


def add_parser(commands: Any) -> None:
    summary = "start a web page, on this machine alone, that drafts reports"
    parser = commands.add_parser("demo", help=summary, description=summary)
    add_model(parser)
    parser.add_argument("--port", type=port, metavar="N", help="default: the first free one from 7860")
    add_max_upload(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..demo.page import build_page
    from ..inference.drafter import Drafter

    page = build_page(Drafter(args.model, args.device), args.max_upload)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # an orderly exit deletes the uploads that still wait
    page.launch(server_port=args.port)
    return 0
