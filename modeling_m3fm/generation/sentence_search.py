"""Decode many sentences as one batch, each under its own constraint."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..decoder import M3FMDecoder
from .decoding import key_value_store
from .grammar import Node, Phrase, follow


def greedy_sentences(decoder: M3FMDecoder, starts: Sequence[Node], memory: Tensor, longest: int) -> list[list[Phrase]]:
    """The likeliest allowed phrase at each step. It stops as soon as no sentence has a choice left to make."""
    paths = [[start] for start in starts]
    store = key_value_store(decoder, memory, longest)

    def remember(keys: Tensor, values: Tensor, layer: int) -> tuple[Tensor, Tensor]:
        all_keys, all_values = store[layer, :, :, :, :end]
        all_keys[:, :, read:], all_values[:, :, read:] = keys, values
        return all_keys, all_values

    read = 0
    while True:
        for path in paths:
            while len(path[-1].choices) == 1:
                path.extend(path[-1].choices.values())
        waiting = [row for row, path in enumerate(paths) if path[-1].choices]
        if not waiting:
            return [[node.phrase for node in path[1:]] for path in paths]
        # One pass reads all tokens up to the nearest choice. A finished sentence repeats its last, and is not heeded.
        end = min(len(paths[row]) for row in waiting)
        tokens = [[path[min(place, len(path) - 1)].phrase.token for place in range(read, end)] for path in paths]
        mask = None if end - read == 1 else memory.new_ones(end - read, end, dtype=torch.bool).tril(read)
        hidden = decoder.hidden(torch.tensor(tokens, device=memory.device), slice(read, end), memory, remember, mask)
        choosing = [row for row in waiting if len(paths[row]) == end]
        offered = list({token for row in choosing for token in paths[row][-1].choices})
        logits = (hidden[:, -1] @ decoder.embed_tokens.weight[offered].T).tolist()
        columns = {token: column for column, token in enumerate(offered)}
        for row in choosing:
            choices, own = paths[row][-1].choices, logits[row]
            paths[row].append(choices[max(choices, key=lambda token: own[columns[token]])])
        read = end


def searched_sentences(
    general: Callable[..., Any], starts: Sequence[Node], memory: Tensor, eos: int, **settings: Any
) -> list[list[list[Phrase]]]:
    """
    Beams or samples from transformers' own `generate`: for each row, the finished sentences among those it returned.

    A statement may have fewer wordings than there are beams, and a setting may forbid all that the constraint allows.
    """

    def allowed(row: int, tokens: Tensor) -> list[int]:
        return list(follow(starts[row], tokens[1:].tolist())[-1].choices) or [eos]

    prompt = torch.tensor([[start.phrase.token] for start in starts], device=memory.device)
    ids = general(input_ids=prompt, memory=memory, prefix_allowed_tokens_fn=allowed, **settings)
    found = []
    for start, sequences in zip(starts, ids.view(len(starts), -1, ids.shape[1]).tolist(), strict=True):
        paths = [follow(start, tokens[1:]) for tokens in sequences]
        found.append([[node.phrase for node in path[1:]] for path in paths if not path[-1].choices])
    return found
