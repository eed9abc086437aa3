"""`m3fm data compose` and `m3fm data translate`: make the parallel text that adds a language."""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from .options import add_encoding, positive

MOST_DRAWS_A_REPORT = 10  # a draw that mentions no finding has no words


def add_parsers(steps: Any) -> None:
    compose = steps.add_parser("compose", help="write model-written text that covers all that a model can state")
    compose.add_argument("--model", metavar="NAME", help="default: the bundled checkpoint")
    compose.add_argument("--count", type=positive, default=1200, metavar="N")
    compose.set_defaults(run=run_compose)

    translate = steps.add_parser("translate", help="add a language to a manifest, with a model run on this machine")
    add = translate.add_argument
    add("manifest", metavar="MANIFEST")
    add("--model", metavar="NAME", required=True, help="a translation model, such as google-t5/t5-small")
    add("--to", dest="target", metavar="LANG", required=True, type=_language, help="a language code, such as de")
    add("--from", dest="source", metavar="LANG", default="en", type=_language)
    add("--prefix", help="text put before each sentence, for models that are told the task so")
    add("--target-token", metavar="TOKEN", help="the token that starts the output, such as NLLB's deu_Latn")
    add_encoding(translate)
    translate.set_defaults(run=run_translate)
    for parser in (compose, translate):
        parser.add_argument("--output", "-o", metavar="FILE", type=Path, required=True, help="a new manifest")
        parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")


def _language(code: str) -> str:
    if not (code.isascii() and code.isalpha() and 2 <= len(code) <= 3):
        raise argparse.ArgumentTypeError("must be a code of two or three letters")
    return code.lower()


def run_compose(args: argparse.Namespace) -> int:
    from .. import M3FMConfig
    from ..checkpoint import load_settings
    from ..data.manifest.store import to_dataset
    from ..data.manifest.writing import check_output, write_manifest

    check_output(args.output, args.overwrite)
    config = M3FMConfig.from_dict(load_settings(args.model))
    rows = _sentences(config, args.count) if config.sentences else _whole_reports(config, args.count, args.model)
    write_manifest(to_dataset(row | {"composed": "model-written"} for row in rows), args.output, args.overwrite)
    return 0


def _sentences(config: Any, count: int) -> Iterator[dict[str, Any]]:
    from ..training.sentences.translations import sentences_to_translate
    from ..training.sentences.wording import all_statements, taught_findings

    sentences = sentences_to_translate(all_statements(taught_findings(config)), count)
    for number, (modality, text) in enumerate(sentences):  # none is held out: some statements have only one
        yield {"modality": modality, "patient": f"composed {number}", "split": "train", "report_en": text}


def _whole_reports(config: Any, count: int, name: str) -> Iterator[dict[str, Any]]:
    from ..training.text.corpus import WRITABLE
    from ..training.text.texts import composed_row

    if not any(set(names) & set(WRITABLE) for names in config.thresholds.values()):
        raise ValueError(f"{name} states no finding, so there is nothing to compose")
    rows = (composed_row(config, 0, number, only_assessed=True) for number in range(MOST_DRAWS_A_REPORT * count))
    return islice((row for row in rows if row["report_en"]), count)


def run_translate(args: argparse.Namespace) -> int:
    from ..data.manifest.reader import read_manifest
    from ..data.manifest.writing import check_output, write_manifest
    from ..training.text.translation import with_translations

    check_output(args.output, args.overwrite)
    rows = read_manifest(args.manifest, encoding=args.encoding)
    options = {"prefix": args.prefix, "target_token": args.target_token}
    write_manifest(
        with_translations(rows, args.source, args.target, args.model, **options), args.output, args.overwrite
    )
    return 0
