"""Write the image side of a model as ONNX, for those who serve it without Python."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..heads import OUTLINES, TRAITS

ONNX_MODEL, ONNX_GUIDE = "model.onnx", "onnx.json"
SETTINGS = ("thresholds", "hedged_below", "ruled_out_below", "not_assessed", "trait_limits")


class _Scorer(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.outputs = ["probabilities", "modality", "is_chest", "maps"]
        self.outputs += ["outlines", "traits", "turn_logits"] if model.config.locates_findings else []

    def forward(self, pixel_values: Tensor) -> tuple[Tensor, ...]:
        encoder = self.model.m3fm
        images = self.model.read_patches(encoder.patches(encoder.vision_tokens(pixel_values)))
        named = {"probabilities": images.logits.sigmoid(), "is_chest": images.readable, **images}
        return tuple(named[name] for name in self.outputs)


def export_onnx(model: Any, image_processor: Any, folder: Path) -> None:
    """The graph takes one image. Beside it goes what its columns mean, and how to prepare that image."""
    config, scorer = model.config, _Scorer(model).eval()
    example = torch.zeros(1, 3, config.image_size, config.image_size)
    with torch.no_grad():
        program = torch.onnx.export(
            scorer, (example,), input_names=["pixel_values"], output_names=scorer.outputs, dynamo=True, verbose=False
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # it holds the paths of this machine's source files
    guide = {
        "format": 1,
        "input": {key: getattr(image_processor, key) for key in ("image_size", "image_mean", "image_std")},
        "modalities": config.modalities,
        "findings": config.finding_names,
        "validated": {kind: config.scored(kind) for kind in config.modalities},
        "outlines": OUTLINES,
        "traits": TRAITS,
        **{key: getattr(config, key) for key in SETTINGS},
    }
    folder.mkdir(parents=True, exist_ok=True)
    program.save(folder / ONNX_MODEL, external_data=False)
    (folder / ONNX_GUIDE).write_text(json.dumps(guide, ensure_ascii=False, indent=1), "utf-8")
