"""`m3fm export`: write a model for another runtime."""

import argparse
from pathlib import Path
from typing import Any


def add_parser(commands: Any) -> None:
    summary = "write a model's scores, maps and outlines as ONNX, to serve without Python"
    parser = commands.add_parser("export", help=summary, description=summary)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where to write")
    parser.add_argument("--onnx", action="store_true", required=True, help="the only format so far")
    parser.add_argument("--model", metavar="NAME", help="default: the checkpoint in FOLDER, or else the bundled one")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from ..checkpoint import load
    from ..serialization.notice import NOTICE, notice
    from ..serialization.onnx_export import ONNX_MODEL, export_onnx

    if (args.folder / ONNX_MODEL).exists():
        raise ValueError(f"{args.folder / ONNX_MODEL} exists: delete it, or name another folder")
    is_checkpoint = (args.folder / "config.json").is_file()
    model, processor = load(args.model or (str(args.folder) if is_checkpoint else None), dtype="float32")
    export_onnx(model, processor.image_processor, args.folder)
    if not (args.folder / NOTICE).exists():  # the weights' terms go where they go
        (args.folder / NOTICE).write_text(notice(model.config), "utf-8")
    print(f"The model is in {args.folder / ONNX_MODEL}")
    return 0
