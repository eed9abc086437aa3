"""Pack a trained checkpoint as the package's default weights.

python -m m3fm.hub_cards.bundle runs/default modeling_m3fm/weights WEIGHTS_TERMS.md --evaluation COV-CTR ct.json
"""

import argparse
import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import load_file, save_file
from transformers.utils import SAFE_WEIGHTS_NAME

from ..checkpoint import CARD_FILES, ENCODER_WEIGHTS, OTHER_WEIGHTS, load, write_files
from ..evaluation.summary import Result
from ..inference.drafter import Drafter
from ..serialization.saving import PROCESSOR_FILES
from .card import card_files
from .evaluations import read_evaluations

SMALL = 4096  # tensors up to this size, such as norms and the calibration, keep full precision
ENCODER = "m3fm.vision_model."


def bundle(checkpoint: Path, folder: Path, backbone: str, terms: str, evaluations: Mapping[str, Result]) -> None:
    """Write the weights in half precision, with the settings and the card. The encoder, which seldom changes, apart."""
    model, processor = load(str(checkpoint))
    model.config.provenance = {"base_model": backbone, "license_name": "research-only", "terms": terms}
    files = card_files(Drafter((model, processor)), checkpoint, "path/to/this/folder", evaluations, None)
    config = json.loads((checkpoint / "config.json").read_text("utf-8")) | {"provenance": model.config.provenance}
    files["config.json"] = json.dumps(config, indent=2, sort_keys=True) + "\n"

    for stale in [path for pattern in CARD_FILES for path in folder.glob(pattern)]:
        stale.unlink()
    write_files(folder, files)
    weights = {
        name: t if t.numel() <= SMALL else t.half() for name, t in load_file(checkpoint / SAFE_WEIGHTS_NAME).items()
    }
    save_file({name: t for name, t in weights.items() if name.startswith(ENCODER)}, folder / ENCODER_WEIGHTS)
    save_file({name: t for name, t in weights.items() if not name.startswith(ENCODER)}, folder / OTHER_WEIGHTS)
    for name in PROCESSOR_FILES:
        shutil.copyfile(checkpoint / name, folder / name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("checkpoint", "folder", "terms"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("--backbone", default="facebook/dinov2-small")
    parser.add_argument("--evaluation", nargs=2, action="append", default=[], metavar=("NAME", "FILE"))
    args = parser.parse_args()
    bundle(
        args.checkpoint, args.folder, args.backbone, args.terms.read_text("utf-8"), read_evaluations(args.evaluation)
    )
