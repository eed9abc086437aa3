"""What the model makes of images, before any word is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers.utils import ModelOutput


@dataclass
class M3FMReading(ModelOutput):
    """
    One row an image, from `read_images`, or one row a study, from `read`. Only a study has `assessments`, and only an
    image has the fields after them. Maps and outlines are of the image as it was put right.

    Args:
        embeds: (rows, projection_dim), in the space shared with text.
        logits: (rows, findings), calibrated, in the order of `config.finding_names`.
        modality: (rows,), indices into `config.modalities`.
        refusal: (rows,), 0 where the image can be read, and otherwise the place of its cause in `REFUSALS`.
        assessments: The `Assessment` of each study, or None for one that is refused.
        maps: (rows, findings, side, side), the logit of each finding at each patch. The highest is the image's.
        attention: (rows, findings, side, side), where each finding's head looked. Each sums to 1.
        info: (rows, 5), the processor's `image_info`.
        outlines: (rows, outlines, side, side), logits of `OUTLINES`.
        traits: (rows, traits), logits of `TRAITS`.
        turn_logits: (rows, 4), of 0 to 3 quarter turns anticlockwise.
        corrections: (rows, 2), the quarter turns that were undone, and whether the grey levels were inverted.
        pixels: (rows, size, size), the grey levels in eight bits, on which a lesion's edge is found.
    """

    embeds: Tensor
    logits: Tensor = None  # type: ignore[assignment]  # ModelOutput allows one required field
    modality: Tensor = None  # type: ignore[assignment]
    refusal: Tensor = None  # type: ignore[assignment]
    assessments: Any = None
    maps: Tensor = None  # type: ignore[assignment]
    attention: Tensor = None  # type: ignore[assignment]
    info: Tensor = None  # type: ignore[assignment]
    outlines: Tensor | None = None
    traits: Tensor | None = None
    turn_logits: Tensor | None = None
    corrections: Tensor | None = None
    pixels: Tensor | None = None

    @property
    def readable(self) -> Tensor:
        return self.refusal == 0

    def rows(self, index: Tensor | slice | list[int]) -> "M3FMReading":
        picked = {key: value[index] for key, value in self.items() if key != "assessments"}
        if self.assessments is not None:
            places = torch.arange(len(self.embeds))[index.cpu() if isinstance(index, Tensor) else index]
            picked["assessments"] = [self.assessments[place] for place in places]
        return M3FMReading(**picked)

    def with_rows(self, rows: Tensor, new: "M3FMReading") -> "M3FMReading":
        """These images, with those at `rows` replaced."""
        return M3FMReading(**{key: own.index_copy(0, rows, new[key]) for key, own in self.items()})

    @staticmethod
    def join(readings: Sequence["M3FMReading"]) -> "M3FMReading":
        joined = {key: torch.cat([one[key] for one in readings]) for key in readings[0] if key != "assessments"}
        if readings[0].assessments is None:
            return M3FMReading(**joined)
        return M3FMReading(**joined, assessments=[own for one in readings for own in one.assessments])
