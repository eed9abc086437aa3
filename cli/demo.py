"""`m3fm demo`: a local web page that drafts a report for what is dropped on it."""

import argparse
import signal
from importlib.util import find_spec
from typing import Any

from ..demo import MAX_UPLOAD_MB
from .options import add_model


def add_parser(commands: Any) -> None:
    summary = "start a web page, on this machine alone, that drafts reports"
    parser = commands.add_parser("demo", help=summary, description=summary)
    add_model(parser)
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument("--max-upload", type=int, default=MAX_UPLOAD_MB, metavar="MB", help="default: %(default)s")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if not find_spec("gradio"):
        raise ValueError("the demo needs Gradio: in m3fm's source folder, run pip install '.[demo]'")
    if args.port is not None and not 0 < args.port < 2**16:
        raise ValueError("--port must be from 1 to 65535")
    if args.max_upload < 1:
        raise ValueError("--max-upload must be 1 or more")

    from ..demo.page import build_page
    from ..inference.drafter import Drafter

    page = build_page(Drafter(args.model, args.device), args.max_upload)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # an orderly exit deletes the uploads that still wait
    _, url, _ = page.launch(server_name="127.0.0.1", server_port=args.port, prevent_thread_lock=True)
    print(f"The demo is at {url} (Ctrl+C stops it)", flush=True)
    page.block_thread()
    return 0
