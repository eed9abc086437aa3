"""The `m3fm` command. Each command's module imports what is slow only when the command runs."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from .. import __version__
from .extras import require_extra

COMMANDS = (
    *("report", "classify", "demo", "serve"),
    *("train", "calibrate", "evaluate", "experiment", "study", "data", "publish", "export"),
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="m3fm", description="Draft chest X-ray and CT reports in English and Chinese. Not a medical device."
    )
    parser.add_argument("--version", action="version", version=f"m3fm {__version__}")
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")
    for name in COMMANDS:
        importlib.import_module(f".{name}", __name__).add_parser(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. A fault in the user's input is one line, not a traceback."""
    parser = build_parser()
    args, overrides = parser.parse_known_args((sys.argv[1:] if argv is None else argv) or ["--help"])
    args.overrides = overrides
    if args.overrides and not getattr(args, "takes_overrides", False):
        parser.error(f"unrecognized arguments: {' '.join(args.overrides)}")
    try:
        require_extra(args.command)
        return args.run(args)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ValueError, OSError) as error:
        print(f"m3fm: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
