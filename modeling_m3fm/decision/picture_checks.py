"""Put right a picture that is turned or inverted, and refuse one that cannot be read safely."""

import torch
from torch import Tensor

from ..configuration_m3fm import M3FMConfig
from ..errors import MOSAIC, NOT_A_CHEST, NOT_UPRIGHT, PARTIAL, REFUSALS, SOFT_TISSUE_WINDOW
from ..heads import TRAITS
from ..model_outputs import M3FMReading
from ..processing.io.info import INFO_COLUMNS

SPOILS = {"mosaic": MOSAIC, "soft_tissue_window": SOFT_TISSUE_WINDOW, "partial": PARTIAL}
BEYOND_DOUBT = 0.98
SURELY_UPRIGHT = 0.9  # the probability that a picture must reach once it is put right


def has_trait(images: M3FMReading, trait: str, config: M3FMConfig) -> Tensor:
    assert images.traits is not None
    return images.traits[:, TRAITS.index(trait)] > config.trait_limits.get(trait, 0.0)


def _is_of(images: M3FMReading, modality: str, config: M3FMConfig) -> Tensor:
    wanted = torch.tensor([kind == modality for kind in config.modalities], device=images.modality.device)
    return wanted[images.modality]


def _tags_fix_the_turn(images: M3FMReading, config: M3FMConfig) -> Tensor:
    """
    A scanner knows which way its slices lie, so only pixels beyond doubt overrule it: a NIfTI file's affine may be
    made up. A radiograph's tags are often a default that nobody set.
    """
    assert images.turn_logits is not None
    surely_turned = images.turn_logits.softmax(1)[:, 1:].amax(1) > BEYOND_DOUBT
    return _is_of(images, "ct", config) & (images.info[:, INFO_COLUMNS.index("sides")] == 1) & ~surely_turned


def needed_corrections(images: M3FMReading, config: M3FMConfig) -> Tensor:
    """(rows, 2): the quarter turns anticlockwise that each picture has, and whether it is a negative."""
    assert images.turn_logits is not None
    turns = images.turn_logits.argmax(1).masked_fill(_tags_fix_the_turn(images, config), 0)
    return torch.stack([turns, has_trait(images, "inverted", config).long()], 1)


def put_right(pixel_values: Tensor, corrections: Tensor) -> Tensor:
    """The processor stretches each picture over all grey levels, so its negative is found from its own range."""
    pictures = []
    for picture, (turns, inverted) in zip(pixel_values, corrections.tolist(), strict=True):
        if inverted:
            picture = picture.amax((1, 2), keepdim=True) + picture.amin((1, 2), keepdim=True) - picture
        pictures.append(picture.rot90(-turns, (1, 2)))
    return torch.stack(pictures)


def grey_levels(pixel_values: Tensor) -> Tensor:
    """The processor's squares again, without the backbone's normalisation."""
    grey = pixel_values[:, 0].detach().float()
    grey = grey - grey.amin((1, 2), keepdim=True)
    return (255 * grey / grey.amax((1, 2), keepdim=True).clamp(min=1e-6)).round().byte()


def _is_surely_a_spoiled_film(images: M3FMReading, config: M3FMConfig) -> Tensor:
    """Such a film lies far from the training images too, but its own cause tells the user what to do."""
    assert images.traits is not None
    sure = [
        has_trait(images, trait, config) & (images.traits[:, TRAITS.index(trait)].sigmoid() > BEYOND_DOUBT)
        for trait in ("mosaic", "partial")
    ]
    return _is_of(images, "cxr", config) & torch.stack(sure).any(0)


def refusals(images: M3FMReading, config: M3FMConfig) -> Tensor:
    """The gate's refusals, and those of the pictures that are spoiled or still not upright after `put_right`."""
    assert images.turn_logits is not None and images.corrections is not None
    upright = images.turn_logits.softmax(1)[:, 0].masked_fill(_tags_fix_the_turn(images, config), 1)
    least = torch.where(images.corrections[:, 0] > 0, SURELY_UPRIGHT, 0.5)
    faults = {
        NOT_UPRIGHT: (upright < least) | has_trait(images, "inverted", config),
        **{cause: has_trait(images, trait, config) for trait, cause in SPOILS.items()},
        NOT_A_CHEST: ~images.readable & ~_is_surely_a_spoiled_film(images, config),
    }
    refusal = torch.zeros_like(images.refusal)
    for cause, rows in faults.items():  # a later cause is graver, and replaces an earlier one
        refusal[rows] = REFUSALS.index(cause)
    return refusal
