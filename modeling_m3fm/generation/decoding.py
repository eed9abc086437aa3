"""Greedy and beam search without the overhead of transformers' general loop. Each gives that loop's tokens."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from ..decoder import M3FMDecoder

STEPS_BETWEEN_CHECKS = 8  # asking a GPU whether all rows are done makes the CPU wait for it
_CAPTURING, _LAST_GRAPHS = threading.Lock(), threading.local()


@dataclass(frozen=True)
class Limits:
    """A report has from `least` to `most` new tokens."""

    least: int
    most: int
    eos: int
    pad: int


def key_value_store(decoder: M3FMDecoder, memory: Tensor, length: int) -> Tensor:
    """Room for keys and values: (layers, 2, rows, heads, length, head width)."""
    heads = decoder.config.num_attention_heads
    return memory.new_empty(len(decoder.layers), 2, len(memory), heads, length, decoder.config.hidden_size // heads)


def greedy(decoder: M3FMDecoder, starts: Tensor, memory: Tensor, limits: Limits) -> Tensor:
    """For a CPU, where arithmetic is the cost: attend only to what is written, and drop each row as it finishes."""
    output = F.pad(starts, (0, limits.most), value=limits.pad)
    store = key_value_store(decoder, memory, limits.most)
    live, tokens = torch.arange(len(starts), device=starts.device), starts

    def remember(keys: Tensor, values: Tensor, layer: int) -> tuple[Tensor, Tensor]:
        all_keys, all_values = store[layer, :, : len(live), :, : step + 1]
        all_keys[:, :, step:], all_values[:, :, step:] = keys, values
        return all_keys, all_values

    for step in range(limits.most):
        logits = decoder.run(tokens, slice(step, step + 1), memory, remember)[:, -1]
        if step < limits.least:
            logits[:, limits.eos] = -torch.inf
        tokens = logits.argmax(-1, keepdim=True)
        output[live, step + 1] = tokens[:, 0]
        if step >= limits.least and (tokens == limits.eos).any():
            going = (tokens[:, 0] != limits.eos).nonzero()[:, 0]
            if not len(going):
                return output[:, : step + 2]
            live, tokens, memory = live[going], tokens[going], memory[going]
            store[:, :, : len(going), :, : step + 1] = store[:, :, going, :, : step + 1]
    return output


def beam_search(decoder: M3FMDecoder, starts: Tensor, memory: Tensor, limits: Limits, beams: int) -> Tensor:
    """A row's beams share one store, and a mask shows each its own ancestors, so nothing is copied as they change."""
    rows, row = len(starts), torch.arange(len(starts), device=starts.device)[:, None]
    store = key_value_store(decoder, memory, limits.most * beams)
    itself = torch.eye(beams, dtype=torch.bool, device=starts.device).expand(rows, -1, -1)
    ancestors, sequences = itself, starts[:, None].expand(-1, beams, -1)
    scores = torch.where(itself[:, 0], 0.0, -torch.inf)  # the beams start alike, so only the first counts
    finished: list[list[tuple[float, Tensor]]] = [[] for _ in range(rows)]
    searching = [True] * rows

    def remember(keys: Tensor, values: Tensor, layer: int) -> tuple[Tensor, Tensor]:
        all_keys, all_values = store[layer, :, :, :, : (step + 1) * beams]
        all_keys[:, :, step * beams :], all_values[:, :, step * beams :] = keys, values
        return all_keys, all_values

    for step in range(limits.most):
        logits = decoder.run(sequences[..., -1], slice(step, step + 1), memory, remember, ancestors[:, None])
        gains = logits.float().log_softmax(-1)
        if step < limits.least:
            gains[..., limits.eos] = -torch.inf
        totals, picks = (scores[..., None] + gains).flatten(1).topk(2 * beams)  # at most half of them can end
        parents, tokens = picks // gains.shape[-1], picks % gains.shape[-1]
        candidates = torch.cat([sequences[row, parents], tokens[..., None]], -1)
        ends = (tokens == limits.eos) | (step + 1 == limits.most)
        for index, rank in ends[:, :beams].nonzero().tolist():
            if searching[index]:
                ended = (float(totals[index, rank] / (step + 1)), candidates[index, rank])
                finished[index] = sorted([*finished[index], ended], key=lambda entry: -entry[0])[:beams]
        scores, kept = totals.masked_fill(ends, -torch.inf).topk(beams)
        for index, best in enumerate((scores[:, 0] / (step + 1)).tolist()):
            searching[index] &= len(finished[index]) < beams or best > finished[index][-1][0]
        if not any(searching):
            break
        sequences, ancestors = candidates[row, kept], torch.cat([ancestors[row, parents[row, kept]], itself], -1)
    # transformers pads beams with the end token where the padding token is 0.
    return pad_sequence([own[0][1] for own in finished], batch_first=True, padding_value=limits.pad or limits.eos)


def greedy_fixed_shapes(decoder: M3FMDecoder, starts: Tensor, memory: Tensor, limits: Limits) -> Tensor:
    """For a GPU, where launching kernels is the cost: every step is the same, so one CUDA graph replays them all."""
    output = F.pad(starts, (0, limits.most), value=limits.pad)
    store = key_value_store(decoder, memory, limits.most).zero_()
    places = torch.arange(limits.most, device=starts.device)
    position, tokens, done = places[:1].clone(), starts.clone(), torch.zeros_like(starts, dtype=torch.bool)

    def remember(keys: Tensor, values: Tensor, layer: int) -> tuple[Tensor, Tensor]:
        return store[layer, 0].index_copy_(2, position, keys), store[layer, 1].index_copy_(2, position, values)

    def step() -> None:
        logits = decoder.run(tokens, position, memory, remember, (places <= position)[None])[:, -1]
        logits[:, limits.eos].masked_fill_(position < limits.least, -torch.inf)
        tokens.copy_(logits.argmax(-1, keepdim=True).masked_fill(done, limits.pad))
        done.logical_or_(tokens == limits.eos)
        output.index_copy_(1, position.add_(1), tokens)

    step()  # also loads the kernels, which a capture cannot do
    replay = _captured(step, starts.device) if starts.is_cuda and limits.most > 1 else step
    for count in range(1, limits.most):
        if count % STEPS_BETWEEN_CHECKS == 0 and done.all():
            break
        replay()
    return output[:, : int((output == limits.eos).int().argmax(1).max()) + 1] if done.all() else output


def _captured(step: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """
    Record `step` without running it. `torch.cuda.graph` would also empty the allocator's cache on each call.

    A graph takes over the stream and the memory of this thread's last one. A pool of its own would never be reused.
    """
    last, stream = vars(_LAST_GRAPHS).get(str(device)) or (None, torch.cuda.Stream(device))
    graph = torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream(device))
    with _CAPTURING, torch.cuda.stream(stream):
        graph.capture_begin(last and last.pool(), capture_error_mode="thread_local")
        try:
            step()
        finally:
            graph.capture_end()
    torch.cuda.current_stream(device).wait_stream(stream)
    setattr(_LAST_GRAPHS, str(device), (graph, stream))
    return graph.replay
