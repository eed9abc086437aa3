"""Run the text models on reports of like length together. About half of a random batch is padding."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ...modeling_m3fm import M3FMForReportGeneration

CUTS = (0.5, 0.85)  # quantiles of length; a few reports are far longer than the rest


def _by_length(written: Tensor, compute: Callable[[Tensor | slice, int], Tensor]) -> Tensor:
    """`compute(rows, length)` for each group, joined in the batch's order. A GPU prefers one large product."""
    if written.device.type != "cpu":
        return compute(slice(None), written.shape[1])
    lengths, order = written.sum(1).sort(stable=True)
    cuts = sorted({round(share * len(order)) for share in CUTS} - {0, len(order)})
    groups = zip(order.tensor_split(cuts), lengths.tensor_split(cuts), strict=True)
    return torch.cat([compute(rows, int(own[-1])) for rows, own in groups])[order.argsort()]


def text_features(model: M3FMForReportGeneration, input_ids: Tensor, kept: Tensor | None = None) -> Tensor:
    """As `get_text_features`. `kept` hides more than the padding."""
    written = input_ids != model.config.pad_token_id
    mask = written if kept is None else kept
    return _by_length(written, lambda rows, end: model.m3fm.get_text_features(input_ids[rows, :end], mask[rows, :end]))


def next_token_logits(model: M3FMForReportGeneration, input_ids: Tensor, memory: Tensor) -> Tensor:
    """As the decoder's, but for those at the padding."""

    def logits(rows: Tensor | slice, end: int) -> Tensor:
        return F.pad(model.decoder(input_ids[rows, :end], memory[rows]), (0, 0, 0, input_ids.shape[1] - end))

    return _by_length(input_ids != model.config.pad_token_id, logits)
