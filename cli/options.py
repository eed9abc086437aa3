"""Options that several commands share."""

import argparse


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME", help="a saved folder or Hub name; default: the bundled checkpoint")
    parser.add_argument("--device", help="cpu, cuda, cuda:1...")


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8-sig", help="of text tables; gb18030 reads GBK (default: UTF-8)")


def languages(text: str) -> list[str]:
    if not (langs := list(dict.fromkeys(text.lower().replace(",", " ").split()))):
        raise argparse.ArgumentTypeError("name at least one language")
    return langs


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be a whole number, 1 or more")
    return int(text)
