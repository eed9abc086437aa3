"""`m3fm data`: make manifests, and check them before training."""

import argparse
import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from . import parallel_text
from .options import add_catalogue, add_columns, add_encoding, catalogue_of, positive

CONVERTER_OPTIONS = ("sections", "form", "uncertain", "blank", "panels")
MAX_BYTES = 1000
LABELS_SHOWN = 10


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("data", help="convert, check and translate training data", description=__doc__)
    steps = parser.add_subparsers(required=True, metavar="STEP")
    _add_check(steps)
    _add_convert(steps)
    parallel_text.add_parsers(steps)


def _add_check(steps: Any) -> None:
    parser = steps.add_parser("check", help="find leaks, bad files and bad reports; exit 1 on a fault")
    add = parser.add_argument
    add("manifest", metavar="MANIFEST", help="a table, a folder of tables as on the Hub, or a Hub data set")
    add("--model", metavar="NAME", help="measure reports with this model's tokenizer, against its limit")
    add(
        "--max-length", type=positive, metavar="N", help=f"tokens with --model, else bytes (default: {MAX_BYTES} bytes)"
    )
    add("--json", action="store_true", help="print a JSON line a fault, with all its rows")
    add_columns(parser)
    add_catalogue(parser)
    add_encoding(parser)
    parser.set_defaults(run=run_check)


def _add_convert(steps: Any) -> None:
    parser = steps.add_parser("convert", help="make a manifest from a public data set")
    add = parser.add_argument
    add("name", metavar="SET", type=_set_name, help="such as nih or mimic_cxr; a wrong name lists them all")
    add("folder", metavar="FOLDER", type=Path, help="the data set, as its publisher lays it out")
    add("--output", "-o", metavar="FILE", type=Path, required=True, help=".csv, .tsv, .xlsx, .jsonl or .parquet")
    add("--overwrite", action="store_true", help="replace the output if it exists")
    add("--seed", type=int, default=0, help="for the split by patient, where the set has none")
    add("--sections", help="mimic_cxr, open_i: findings (default), impression or both")
    add("--form", help="open_i: xml, csv or r2gen (default: the first that is there)")
    add("--uncertain", help="chexpert, mimic_cxr: take -1 as unknown (default), present or absent")
    add("--blank", help="chexpert, mimic_cxr: take a blank label as unknown (default) or absent")
    add("--panels", metavar="DIR", type=Path, help="covid_19_ct_cxr: cut figures into their panels, saved here")
    add("--published-split", action="store_true", help="cov_ctr: use the split that papers use, which leaks")
    add_encoding(parser)
    parser.set_defaults(run=run_convert)


def _set_name(name: str) -> str:
    return name.lower().replace("-", "_")


def _summary(dataset: Any) -> str:
    counts = Counter(dataset["split"][:])
    parts = [
        f"{counts[split]} {split or 'without a split'}" for split in ("train", "val", "test", None) if counts[split]
    ]
    return f"{len(dataset)} {'row' if len(dataset) == 1 else 'rows'} ({', '.join(parts)})"


def run_check(args: argparse.Namespace) -> int:
    from ..data.checks.manifest import all_faults
    from ..data.manifest.reader import read_manifest, typed_labels

    catalogue = catalogue_of(args)
    dataset = read_manifest(args.manifest, encoding=args.encoding, columns=dict(args.columns), catalogue=catalogue)
    if args.model:
        from transformers import AutoTokenizer

        from ..downloads import hub_access

        with hub_access(args.model):
            tokenizer = AutoTokenizer.from_pretrained(args.model)
        limit = args.max_length or tokenizer.model_max_length
        faults = all_faults(
            dataset, lambda text: len(tokenizer(text, verbose=False).input_ids), limit, "tokens", catalogue
        )
    else:
        faults = all_faults(dataset, lambda text: len(text.encode()), args.max_length or MAX_BYTES, "bytes", catalogue)
    for fault in faults:
        print(json.dumps(asdict(fault)) if args.json else fault)
    if not args.json:
        print(f"{_summary(dataset)}: {len(faults) or 'no'} {'fault' if len(faults) == 1 else 'faults'}")
        if len(set(dataset["split"][:])) > 1 and (unnamed := dataset["patient"][:].count(None)):
            print(f"note: {unnamed} of the rows have no patient, so only a DICOM file's id could show their leak")
        if new := list(typed_labels(dataset).values()):
            shown = ", ".join(new[:LABELS_SHOWN]) + (f" and {len(new) - LABELS_SHOWN} more" * (len(new) > LABELS_SHOWN))
            print(f"note: the catalogue lacks these labels, so each is a new finding: {shown}")
    return 1 if faults else 0


def run_convert(args: argparse.Namespace) -> int:
    from ..data.converters.registry import convert
    from ..data.manifest.writing import check_output, write_manifest

    check_output(args.output, args.overwrite)
    options = {name: value for name in CONVERTER_OPTIONS if (value := getattr(args, name)) is not None}
    dataset = convert(
        args.name,
        args.folder,
        seed=args.seed,
        published_split=args.published_split,
        encoding=args.encoding,
        **options,
    )
    write_manifest(dataset, args.output, args.overwrite)
    print(f"{args.output}: {_summary(dataset)}")
    return 0
