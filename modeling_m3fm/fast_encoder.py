"""Run the vision encoder's matrix products in bf16, on a processor that has instructions for them."""

import copy
import os
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from .configuration_m3fm import M3FMConfig
from .model_outputs import M3FMReading

MARGIN = 0.03  # logits: more than bf16 nearly ever moves a score

_TWINS: WeakKeyDictionary[nn.Module, tuple[list, nn.Module]] = WeakKeyDictionary()


@cache
def _has_bf16() -> bool:
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def can_speed_up(backbone: Any) -> bool:
    """Not while it learns, nor where the user chose a precision or set `M3FM_FULL_PRECISION`."""
    plain = backbone.device.type == "cpu" and backbone.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    inferring = not backbone.training and not torch.is_grad_enabled()
    return plain and inferring and _has_bf16() and not os.environ.get("M3FM_FULL_PRECISION")


def _twin(backbone: Any) -> nn.Module:
    """A copy whose linear layers are bf16. Norms and sums stay in fp32. It is made again when the weights change."""
    # An optimizer's step need not raise a tensor's version, but it moves its values.
    stamp = [(weight.data_ptr(), weight.flatten()[0].item()) for weight in backbone.parameters()]
    if backbone not in _TWINS or _TWINS[backbone][0] != stamp:
        twin = copy.deepcopy(backbone)
        twin.set_attn_implementation("eager")  # two plain products take half the time of the fused kernel
        for layer in (module for module in twin.modules() if isinstance(module, nn.Linear)):
            layer.bfloat16().register_forward_pre_hook(lambda _, inputs: inputs[0].bfloat16())
        _TWINS[backbone] = stamp, twin
    return _TWINS[backbone][1]


def fast_hidden_states(backbone: Any, pixel_values: Tensor) -> Tensor:
    """One image at a time, which is as fast, so that no rounding depends on the rest of the batch."""
    twin = _twin(backbone)
    return torch.cat([twin(image.float()).last_hidden_state.float() for image in pixel_values.cpu().split(1)])


def near_a_limit(images: M3FMReading, config: M3FMConfig) -> Tensor:
    """The rows whose statements rounding could change. They are worth reading again in full precision."""
    near, names = [], config.finding_names
    for logits, kind in zip(images.logits, (config.modalities[index] for index in images.modality), strict=True):
        stated, hedged = config.thresholds.get(kind, {}), config.hedged_below.get(kind, {})
        limits = [*stated.items(), *((name, hedged.get(name, 0.5)) for name in stated)]
        limits += config.ruled_out_below.get(kind, {}).items()
        columns = [names.index(name) for name, _ in limits]
        gaps = logits[columns] - logits.new_tensor([limit for _, limit in limits]).logit()
        near.append(bool((gaps.abs() < MARGIN).any()))
    return torch.tensor(near)
