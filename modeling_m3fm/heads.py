"""Heads over an image's patches."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .configuration_m3fm import SIDES

GATE_RANK = 32
LAYOUT_CELLS = 4
OUTLINES = ("lung", "heart", "lesion")  # the heart is outlined on radiographs, and lesions on CT
OUTLINE_CELLS = 4
TURNS = 4
UNSEEN = 30.0  # logits: a score this low is never attended to
TRAITS = ("inverted", "mirrored", "soft_tissue_window", "partial", "mosaic", "ap_view", "child")


class Patches(NamedTuple):
    """The vision encoder's output, standardised."""

    grid: Tensor  # (rows, patches, width), a square read row by row
    summary: Tensor  # (rows, width): the class token, or the mean where there is none

    def square(self) -> Tensor:
        """(rows, side, side, width)."""
        return self.grid.unflatten(1, (math.isqrt(self.grid.shape[1]), -1))


class PatchMaps(nn.Module):
    """
    A map of values and a map of attention scores for each output. A patch is told its position and sees its
    neighbours, since side and site are lost otherwise.
    """

    def __init__(self, width: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, hidden)
        self.position = nn.Linear(6, hidden)
        self.neighbours = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.value_and_score = nn.Linear(hidden, 2 * outputs)

    def maps(self, patches: Patches) -> tuple[Tensor, Tensor]:
        """Values and scores: both (rows, side, side, outputs)."""
        square = patches.square()
        steps = torch.linspace(-1, 1, square.shape[1], device=square.device, dtype=square.dtype)
        y, x = torch.meshgrid(steps, steps, indexing="ij")
        places = torch.stack([x, y, x * x, y * y, x * y, (6 * x).tanh()], -1)
        hidden = F.gelu(self.project(square) + self.position(places))
        hidden = hidden + F.gelu(self.neighbours(hidden.permute(0, 3, 1, 2))).permute(0, 2, 3, 1)
        values, scores = self.value_and_score(hidden).chunk(2, -1)
        return values, scores


class PatchHead(PatchMaps):
    """Each output is pooled from the patches by its own attention."""

    def __init__(self, width: int, hidden: int, outputs: int) -> None:
        super().__init__(width, hidden, outputs)
        self.summary = nn.Linear(width, outputs)

    def forward(self, patches: Patches) -> Tensor:
        """(rows, outputs)."""
        values, scores = (part.flatten(1, 2) for part in self.maps(patches))
        return (values * scores.softmax(1)).sum(1) + 0.25 * self.summary(patches.summary)


class Evidence(NamedTuple):
    """Uncalibrated, and in the order of `config.finding_names`."""

    logits: Tensor  # (rows, findings)
    by_lung: Tensor  # (rows, 2, findings): the logits of the patient's left half, then of the right
    attention: Tensor  # (rows, findings, patches)
    values: Tensor  # (rows, side, side, findings): with `scores`, what `pool` turns into the logit of any region
    scores: Tensor

    def shortfalls(self) -> Tensor:
        """(rows, findings, side, side): how far a patch's logit, pooled with its neighbours, is under the highest."""
        values, scores = (part.float().permute(0, 3, 1, 2) for part in (self.values, self.scores))
        weights = (scores - scores.amax((2, 3), keepdim=True)).clamp(min=-2 * UNSEEN).exp()
        totals = F.avg_pool2d(weights, 3, 1, 1)
        local = F.avg_pool2d(weights * values, 3, 1, 1) / totals + totals.log()
        return local.amax((2, 3), keepdim=True) - local


class FindingHead(PatchMaps):
    """
    A finding's logit has a local part and a global one.

    The local part grows with the finding's strongest patches. Both lungs are scored from one map, each over its
    half of the image, so a side cannot be told from anything but where the lesion is. The global part, `layout`, is
    linear in a coarse grid, and sees what has no one place, such as the size of the heart.
    """

    def __init__(self, width: int, hidden: int, modalities: int, names: Sequence[str]) -> None:
        super().__init__(width, hidden, modalities * len(names))
        self.layout = nn.Linear(LAYOUT_CELLS**2 * width, modalities * len(names))
        self.modalities = modalities
        self.lungs = [names.index(side) for side in SIDES] if set(SIDES) <= set(names) else []

    @staticmethod
    def cells(patches: Patches) -> Tensor:
        """What `layout` reads."""
        return F.adaptive_avg_pool2d(patches.square().permute(0, 3, 1, 2), LAYOUT_CELLS).flatten(1)

    def forward(self, patches: Patches, modality: Tensor) -> Evidence:
        rows = torch.arange(len(modality), device=modality.device)
        outputs = (*self.maps(patches), self.layout(self.cells(patches)))
        values, scores, layout = (out.unflatten(-1, (self.modalities, -1))[rows, ..., modality, :] for out in outputs)
        side = scores.shape[2]
        halves = (slice(side // 2, side), slice(0, (side + 1) // 2))  # the patient's left is the image's right
        by_lung = torch.stack([pool(values[:, :, half], scores[:, :, half]) for half in halves], 1)
        logits, attention = pool(values, scores), scores.flatten(1, 2).softmax(1).mT
        if self.lungs:
            logits[:, self.lungs] = by_lung[:, :, self.lungs[0]]
            hidden = torch.ones(2, side, side, dtype=torch.bool, device=scores.device)
            hidden[0, :, halves[0]] = hidden[1, :, halves[1]] = False
            attention = attention.clone()
            shared = scores[:, None, :, :, self.lungs[0]].masked_fill(hidden, -torch.inf)
            attention[:, self.lungs] = shared.flatten(2).softmax(2).to(attention.dtype)
            values, scores = values.clone(), scores.clone()
            values[..., self.lungs] = values[..., self.lungs[:1]]
            scores[..., self.lungs] = shared.clamp(min=-UNSEEN).permute(0, 2, 3, 1)
        return Evidence(logits + layout, by_lung, attention, values, scores)


def pool(values: Tensor, scores: Tensor) -> Tensor:
    """The attended value, plus the log of the mean of exp(score): a soft maximum, whatever the number of patches."""
    values, scores = values.flatten(1, 2), scores.flatten(1, 2)
    return (values * scores.softmax(1)).sum(1) + scores.logsumexp(1) - math.log(scores.shape[1])


class InputGate(nn.Module):
    """
    Tells the modality, and whether an image is of any known one. A head trained against decoys catches scans of
    other body parts. The distance from the training images' main subspace catches what no decoy resembles.
    """

    mean: Tensor
    scale: Tensor
    basis: Tensor

    def __init__(self, width: int, hidden: int, modalities: int) -> None:
        super().__init__()
        self.head = PatchHead(width, hidden, modalities)
        self.register_buffer("mean", torch.zeros(modalities, 2 * width))
        self.register_buffer("scale", torch.ones(modalities, 2 * width))
        self.register_buffer("basis", torch.zeros(modalities, 2 * width, GATE_RANK))

    @staticmethod
    def describe(patches: Patches) -> Tensor:
        return torch.cat([patches.summary, patches.grid.mean(1)], -1)

    def distances(self, described: Tensor) -> Tensor:
        """(rows, modalities)."""
        standard = (described - self.mean[:, None]) / self.scale[:, None]  # (modalities, rows, 2 * width)
        return (standard - standard @ self.basis @ self.basis.mT).norm(dim=-1).T

    def forward(self, patches: Patches) -> tuple[Tensor, Tensor]:
        """The logit of each modality, and the distance from it: both (rows, modalities)."""
        return self.head(patches), self.distances(self.describe(patches))


class OutlineHead(nn.Module):
    """Outlines `OUTLINES` on a grid that is `OUTLINE_CELLS` times finer than the patches."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, hidden)
        self.neighbours = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.cells = nn.Linear(hidden, len(OUTLINES) * OUTLINE_CELLS**2)

    def forward(self, patches: Patches) -> Tensor:
        """Logits: (rows, outlines, side, side)."""
        hidden = F.gelu(self.project(patches.square()))
        hidden = hidden + F.gelu(self.neighbours(hidden.permute(0, 3, 1, 2))).permute(0, 2, 3, 1)
        return F.pixel_shuffle(self.cells(hidden).permute(0, 3, 1, 2), OUTLINE_CELLS)


class PictureHead(PatchHead):
    """Tells how a picture is turned, and each of `TRAITS`."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__(width, hidden, TURNS + len(TRAITS))

    def turns_and_traits(self, patches: Patches) -> tuple[Tensor, Tensor]:
        """Logits of 0 to 3 quarter turns anticlockwise, (rows, 4), and of the traits, (rows, traits)."""
        turns, traits = self(patches).split([TURNS, len(TRAITS)], 1)
        return turns, traits
