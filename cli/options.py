"""Options that several commands share."""

import argparse
import os
from pathlib import Path


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME", help="a saved folder or Hub name; default: the bundled checkpoint")
    parser.add_argument("--device", help="cpu, cuda, cuda:1...")


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8-sig", help="of text tables; gb18030 reads GBK (default: UTF-8)")


def add_data(parser: argparse.ArgumentParser, owner: str) -> None:
    where = f"a manifest, or the folder where the {owner}'s paths start (default: $M3FM_DATA)"
    parser.add_argument("--data", type=Path, default=os.environ.get("M3FM_DATA") or None, metavar="PATH", help=where)


def data_of(args: argparse.Namespace) -> Path:
    if args.data is None:
        raise ValueError("pass --data, with a manifest or the folder that holds the data sets")
    return args.data


def languages(text: str) -> list[str]:
    if not (langs := list(dict.fromkeys(text.lower().replace(",", " ").split()))):
        raise argparse.ArgumentTypeError("name at least one language")
    return langs


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number, 1 or more")
    return int(text)
