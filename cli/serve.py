"""`m3fm serve`: a worklist beside a PACS."""

import argparse
import logging
import math
import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..service import AE_TITLE, KEEP_DAYS, LOOPBACK, SETTLE_SECONDS, addresses
from .options import add_max_upload, add_model, port

if TYPE_CHECKING:
    from ..inference.drafter import Drafter


def add_parser(commands: Any) -> None:
    summary = "run a worklist: studies in from a PACS, a folder or uploads, and sorted drafts out"
    token = "The page's token is read from M3FM_TOKEN. It is required with --name, and with any --host but loopback."
    parser = commands.add_parser("serve", help=summary, description=summary, epilog=token)
    add, default = parser.add_argument, " (default: %(default)s)"
    add("store", type=Path, metavar="STORE", help="the folder that keeps the images, drafts and corrections")
    add("--port", type=port, default=8000, metavar="N", help=f"of the page and the API{default}")
    dicom = parser.add_mutually_exclusive_group()
    dicom.add_argument("--dicom-port", type=port, default=11112, metavar="N", help=f"of the AE {AE_TITLE}{default}")
    dicom.add_argument("--no-dicom", action="store_true", help="do not listen for DICOM")
    add("--watch", type=Path, metavar="FOLDER", help="copy in the files that appear there")
    add("--send", metavar="AE@HOST:PORT", help="send each Structured Report and picture to this PACS")
    add("--settle", type=amount, default=SETTLE_SECONDS, metavar="SECONDS", help=f"wait for more images{default}")
    add("--keep-days", type=amount, default=KEEP_DAYS, metavar="DAYS", help=f"then images are deleted{default}")
    add("--host", default=LOOPBACK, metavar="ADDRESS", help=f"where to listen{default}")
    add("--allow", action="append", default=[], metavar="AE@IP", help="a DICOM caller that may connect; repeat it")
    add("--name", action="append", default=[], help="a host name by which the page is reached; repeat it")
    add_max_upload(parser)
    add_model(parser)
    parser.set_defaults(run=run)


def amount(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be a number, 0 or more")
    return float(text)


def run(args: argparse.Namespace) -> int:
    from ..service.faults import log
    from ..service.server import Service, Settings

    settings = Settings(
        store=args.store,
        host=args.host,
        port=args.port,
        dicom_port=None if args.no_dicom else args.dicom_port,
        watch=args.watch,
        send=addresses.peer(args.send) if args.send else None,
        settle=args.settle,
        keep_days=args.keep_days,
        max_upload_mb=args.max_upload,
        token=os.environ.get("M3FM_TOKEN") or None,
        callers=[addresses.caller(text) for text in args.allow],
        names=args.name,
    )
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    service = Service(settings, lambda: _load(args))
    dicom = f"; DICOM goes to {AE_TITLE}@{args.host}:{service.dicom_port}" if service.dicom_port else ""
    print(f"The worklist is at {service.url}{dicom} (Ctrl+C stops it)", flush=True)
    service.wait()
    return 0


def _load(args: argparse.Namespace) -> "Drafter":
    from ..errors import SCORES_ONLY
    from ..inference.drafter import Drafter

    drafter = Drafter(args.model, args.device)
    if not drafter.languages:
        raise ValueError(SCORES_ONLY)
    return drafter
