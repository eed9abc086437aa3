"""Cut the vision encoder into a frozen bottom, whose output can be cached, and a tuned top."""

import hashlib
from contextlib import suppress
from typing import Literal

import torch
from torch import Tensor, nn

from ...modeling_m3fm import M3FMModel


class _Reached(Exception):
    """Stops the forward pass at the first tuned block. Its argument is that block's input."""


class VisionSplit:
    """`top(bottom(pixel_values))` equals `model.vision_tokens(pixel_values)`."""

    def __init__(self, model: M3FMModel, tuned_blocks: int | Literal["all"]) -> None:
        self.model, self.whole, self.all_tuned = model, model.vision_tokens, tuned_blocks == "all"
        self.tuned: list[nn.Module] = [model.vision_model] if self.all_tuned else []
        if isinstance(tuned_blocks, int) and tuned_blocks:
            backbone = getattr(model.vision_model, "timm_model", model.vision_model)
            stacks = [stack for stack in backbone.modules() if isinstance(stack, nn.ModuleList | nn.Sequential)]
            blocks = list(max(stacks, key=len, default=[]))
            norms = [child for child in backbone.children() if isinstance(child, nn.LayerNorm)]
            self.tuned = blocks[-tuned_blocks:] + norms[-1:]
            if len(blocks) < tuned_blocks or not self._is_exact():
                raise ValueError(
                    f"this backbone has no plain stack of {tuned_blocks} blocks: set tuned_blocks to 0 or all"
                )

    @torch.no_grad()
    def _is_exact(self) -> bool:
        size = self.model.config.image_size
        probe = torch.linspace(-1, 1, 3 * size * size).view(1, 3, size, size)
        self.model.eval()
        with suppress(TypeError, RuntimeError, IndexError):
            return torch.allclose(self.top(self.bottom(probe)), self.whole(probe), atol=1e-3)
        return False

    def digest(self) -> str:
        """A hash of the frozen weights."""
        tuned, digest = {id(p) for module in self.tuned for p in module.parameters()}, hashlib.sha256()
        for parameter in self.model.vision_model.parameters():
            digest.update(b"tuned" if id(parameter) in tuned else parameter.detach().float().cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    @torch.no_grad()
    def bottom(self, pixel_values: Tensor) -> Tensor:
        if self.all_tuned:
            return pixel_values
        if not self.tuned:
            return self.whole(pixel_values)

        def stop(_: nn.Module, args: tuple[Tensor, ...]) -> None:
            raise _Reached(args[0])

        with self.tuned[0].register_forward_pre_hook(stop):
            try:
                return self.whole(pixel_values)
            except _Reached as reached:
                return reached.args[0]

    def top(self, hidden: Tensor) -> Tensor:
        if self.all_tuned:
            return self.whole(hidden)
        for module in self.tuned:
            hidden = module(hidden)
        return self.model.as_tokens(hidden)
