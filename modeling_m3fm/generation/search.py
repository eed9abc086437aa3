"""Choose between the decoder's own search loops and transformers' general one."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig

from ..decoder import M3FMDecoder
from ..precision import fp32_matmul_fallback
from .decoding import Limits, beam_search, greedy, greedy_fixed_shapes

COVERED_SETTINGS = {"num_beams", "max_length", "max_new_tokens", "min_new_tokens", "eos_token_id", "pad_token_id"}
NEUTRAL_SETTINGS = {
    "do_sample": False,
    "length_penalty": 1.0,
    "early_stopping": False,
    "num_return_sequences": 1,
    "use_cache": True,
    "output_attentions": False,
    "output_hidden_states": False,
}


def search(
    decoder: M3FMDecoder,
    prompt: Tensor,
    memory: Tensor,
    defaults: GenerationConfig,
    general: Callable[..., Any],
    kwargs: dict[str, Any],
) -> Any:
    """`kwargs` are the caller's arguments to `generate`, and `general` is transformers' own."""
    settings = defaults.to_diff_dict() | kwargs
    longest = decoder.config.max_position_embeddings
    most = settings.get("max_new_tokens") or (settings.get("max_length") or longest) - 1
    most = min(most, longest - 1)
    beams = settings.get("num_beams") or 1
    with fp32_matmul_fallback(memory, len(memory) * beams):
        if not is_plain(settings) or 2 * beams > decoder.config.vocab_size:
            if "generation_config" not in kwargs:
                kwargs |= {"max_new_tokens": most, "max_length": None}
            return general(input_ids=prompt, memory=memory, **kwargs)
        limits = Limits(settings.get("min_new_tokens") or 0, most, settings["eos_token_id"], settings["pad_token_id"])
        with torch.inference_mode():
            if beams > 1:
                ids = beam_search(decoder, prompt, memory, limits, beams)
            else:
                ids = (greedy_fixed_shapes if prompt.is_cuda else greedy)(decoder, prompt, memory, limits)
    return ids.clone()


def is_plain(settings: dict[str, Any]) -> bool:
    """Whether the decoder's own loops, which are faster than transformers', cover these generation settings."""
    return isinstance(settings.get("eos_token_id"), int) and all(
        key in COVERED_SETTINGS
        or value is None
        or key.startswith(("_", "transformers_"))
        or value == NEUTRAL_SETTINGS.get(key)
        for key, value in settings.items()
    )
