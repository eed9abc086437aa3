"""The training losses, one function an equation."""

import torch
from torch import Tensor
from torch import distributed as dist
from torch.distributed.nn.functional import all_gather
from torch.nn import functional as F

IGNORED = -100


def gather(rows: Tensor) -> Tensor:
    """The rows of all processes, with their gradients. Each process must bring the same number."""
    return torch.cat(all_gather(rows)) if dist.is_available() and dist.is_initialized() else rows


def masked_mean(values: Tensor, known: Tensor) -> Tensor:
    """The mean of `values` where `known`, over all processes; 0 if nothing is known."""
    total, count = gather(torch.stack([values.float().where(known, 0).sum(), known.sum().float()])[None]).sum(0)
    return total / count.clamp(min=1)


def info_nce(first: Tensor, second: Tensor, logit_scale: Tensor, paired: Tensor) -> Tensor:
    """MultiMedCLIP's symmetric InfoNCE on cosine similarity. Needs pairs: the rows where `paired` is true."""
    paired = gather(paired.float()).bool()
    first, second = (gather(F.normalize(side.float(), dim=-1))[paired] for side in (first, second))
    logits = logit_scale * first @ second.T
    targets = torch.arange(len(logits), device=logits.device)
    total = F.cross_entropy(logits, targets, reduction="sum") + F.cross_entropy(logits.T, targets, reduction="sum")
    return total / max(2 * len(logits), 1)


def alignment_mse(embeds: Tensor, english: Tensor) -> Tensor:
    """MultiMedCLIP's squared distance to the English embedding. Needs parallel text."""
    distances = (embeds - english).square().sum(-1)
    return masked_mean(distances, torch.ones_like(distances, dtype=torch.bool))


def margin_loss(images: Tensor, texts: Tensor, matching: Tensor, differing: Tensor, margin: float) -> Tensor:
    """
    Leonardi et al.'s (1 - y) D² / 2 + y max(0, m - D)² / 2, where D is the Euclidean distance of an image from a text.

    Needs pairs, as (images, texts) masks: `matching` has y = 0 and `differing` y = 1. The two kinds weigh the same.
    """
    distances = (images[:, None].float() - texts.float()).norm(dim=-1)
    pulled, pushed = distances.square() / 2, (margin - distances).relu().square() / 2
    return (masked_mean(pulled, matching) + masked_mean(pushed, differing)) / 2


def findings_loss(logits: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
    """Binary cross-entropy, summed over an example's findings. Needs labels, which are NaN where unknown."""
    losses = F.binary_cross_entropy_with_logits(logits.float(), targets.nan_to_num(), weights, reduction="none")
    known = ~targets.isnan()
    return masked_mean(losses.where(known, 0).sum(-1), known.any(-1))


def box_loss(attention: Tensor, inside: Tensor) -> Tensor:
    """Minus the log of a finding's attention inside its box. Needs boxes, as masks: (rows, findings, patches)."""
    return masked_mean(-((attention * inside).sum(-1) + 1e-6).log(), inside.sum(-1) > 0)


def mirror_loss(logits: Tensor, mirrored: Tensor) -> Tensor:
    """The squared change in the logits when an image is mirrored. Needs both, with the mirrored one's sides swapped."""
    return alignment_mse(logits, mirrored)


def language_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """MultiMedLM's cross-entropy on each next token. Needs text alone."""
    targets = labels[:, 1:]
    losses = F.cross_entropy(logits[:, :-1].flatten(0, 1).float(), targets.flatten(), reduction="none")
    return masked_mean(losses, targets.flatten() != IGNORED)


def outline_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """
    Cross-entropy a cell, plus a soft Dice loss, without which a small lesion would count for next to nothing.

    Needs masks, as the share of each cell that they cover: (rows, outlines, side, side), NaN where there is none.
    """
    known, logits, masks = ~masks[..., 0, 0].isnan(), logits.float().flatten(2), masks.nan_to_num().flatten(2)
    entropy, chances = F.binary_cross_entropy_with_logits(logits, masks, reduction="none").mean(2), logits.sigmoid()
    dice = 1 - (2 * (chances * masks).sum(2) + 2) / ((chances.square() + masks.square()).sum(2) + 2)
    return masked_mean((10 * entropy + dice).where(known, 0).sum(1), known.any(1))
