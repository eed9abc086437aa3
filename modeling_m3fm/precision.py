"""Keep half-precision weights fast on processors that have no instructions for them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

PRODUCTS = (F.linear, F.conv2d, F.scaled_dot_product_attention)
FEWEST_ROWS = 6  # with fewer, widening a weight costs more than it saves


@cache
def has_half_products(dtype: torch.dtype) -> bool:
    """Whether torch multiplies such matrices with oneDNN here. Its fallback is several times slower than fp32."""
    name = {torch.bfloat16: "bf16", torch.float16: "fp16"}[dtype]
    return torch.backends.mkldnn.is_available() and getattr(torch.ops.mkldnn, f"_is_mkldnn_{name}_supported")()


class _Widened(TorchFunctionMode):
    """Multiplies in fp32 and rounds the result, as half-precision instructions do."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in PRODUCTS or not args:
            return func(*args, **kwargs or {})
        wide = {key: _wide(value) for key, value in (kwargs or {}).items()}
        return func(*map(_wide, args), **wide).to(args[0].dtype)


def _wide(value: Any) -> Any:
    return value.float() if isinstance(value, Tensor) and value.is_floating_point() else value


def fp32_matmul_fallback(like: Tensor, rows: int = FEWEST_ROWS) -> AbstractContextManager[Any]:
    """A context, for this thread alone, for multiplying `rows` rows by weights of the type and device of `like`."""
    half = like.device.type == "cpu" and like.dtype in (torch.bfloat16, torch.float16)
    return _Widened() if half and rows >= FEWEST_ROWS and not has_half_products(like.dtype) else nullcontext()
