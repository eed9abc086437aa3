"""Options that several commands share."""

import argparse
import os
import re
from pathlib import Path
from typing import Any

from ..service import MAX_UPLOAD_MB


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="NAME", help="a saved folder or Hub name; default: the bundled checkpoint")
    parser.add_argument("--device", help="cpu, cuda, cuda:1...")


def add_max_upload(parser: argparse.ArgumentParser) -> None:
    limit = "the limit on one upload's files together (default: %(default)s)"
    parser.add_argument("--max-upload", type=positive, default=MAX_UPLOAD_MB, metavar="MB", help=limit)


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8-sig", help="of text tables; gb18030 reads GBK (default: UTF-8)")


def add_columns(parser: argparse.ArgumentParser) -> None:
    meaning = "what the table's headers mean, where they are not understood, such as 'Scan file=image,Who=patient'"
    parser.add_argument(
        "--columns", type=header_pairs, action="extend", default=[], metavar="HEADER=NAME,...", help=meaning
    )


def header_pairs(text: str) -> list[tuple[str, str]]:
    pairs = [item.rpartition("=") for item in re.split("[,，]", text) if item.strip()]
    if not pairs or not all(header.strip() and name.strip() for header, _, name in pairs):
        raise argparse.ArgumentTypeError("must be pairs such as 'Scan file=image,Who=patient'")
    return [(header.strip(), name.strip()) for header, _, name in pairs]


def add_catalogue(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--catalogue", type=Path, metavar="RECIPE", help="a YAML file whose `catalogue:` adds findings")


def catalogue_of(args: argparse.Namespace) -> dict[str, Any]:
    import yaml

    from ..processing.catalogue import built_in, with_entries

    if not args.catalogue:
        return built_in()
    try:
        stored = yaml.safe_load(args.catalogue.read_bytes())
        if not isinstance(stored, dict) or not isinstance(stored.get("catalogue"), dict):
            raise ValueError("there is no key `catalogue:` with entries under it")
        return with_entries(stored["catalogue"])
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ValueError(f"{args.catalogue}: {' '.join(str(error).split())}") from None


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


def port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise argparse.ArgumentTypeError("must be from 1 to 65535, or 0 for any free port")
    return int(text)
