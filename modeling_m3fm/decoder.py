"""The report decoder: a causal transformer that reads one memory vector."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import Cache

from .configuration_m3fm import M3FMDecoderConfig

STATEMENT_CONDITIONS = 96  # the columns of a sentence decoder's condition, whatever the model's findings

# Given a layer's new keys and values and its index, returns all that the layer may attend to.
Remember = Callable[[Tensor, Tensor, int], tuple[Tensor, Tensor]]


class DecoderLayer(nn.Module):
    def __init__(self, config: M3FMDecoderConfig, index: int) -> None:
        super().__init__()
        width = config.hidden_size
        self.index, self.heads, self.dropout = index, config.num_attention_heads, config.dropout
        self.attention_norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.attention_out = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width)
        self.mlp_in = nn.Linear(width, config.intermediate_size)
        self.mlp_out = nn.Linear(config.intermediate_size, width)

    def forward(self, hidden: Tensor, bias: Tensor, remember: Remember | None, mask: Tensor | None) -> Tensor:
        rows, length, width = hidden.shape
        qkv = self.qkv(self.attention_norm(hidden)).view(rows, length, 3, self.heads, -1)
        queries, keys, values = qkv.permute(2, 0, 3, 1, 4)  # each (rows, heads, length, head width)
        if remember is not None:
            keys, values = remember(keys, values, self.index)
        attended = F.scaled_dot_product_attention(queries, keys, values, mask, is_causal=remember is None)
        hidden = hidden + bias + self._drop(self.attention_out(attended.transpose(1, 2).reshape(rows, length, width)))
        return hidden + self._drop(self.mlp_out(F.gelu(self.mlp_in(self.mlp_norm(hidden)))))

    def _drop(self, hidden: Tensor) -> Tensor:
        return F.dropout(hidden, self.dropout) if self.training and self.dropout else hidden


class M3FMDecoder(nn.Module):
    """
    Cross-attention over a single memory token gives every position that token's value, whatever the query.
    So each layer's cross-attention is one bias a row, which `memory` computes once for a whole report.
    """

    def __init__(self, config: M3FMDecoderConfig, embed_dim: int, condition_dim: int) -> None:
        super().__init__()
        self.config = config
        width = config.hidden_size
        self.embed_tokens = nn.Embedding(config.vocab_size, width)
        self.embed_positions = nn.Embedding(config.max_position_embeddings, width)
        self.embedding_bias = nn.Linear(embed_dim, config.num_hidden_layers * width)
        self.condition_bias = nn.Linear(condition_dim, config.num_hidden_layers * width, bias=False)
        self.layers = nn.ModuleList(DecoderLayer(config, index) for index in range(config.num_hidden_layers))
        self.norm = nn.LayerNorm(width)

    def memory(self, embeds: Tensor, condition: Tensor | None) -> Tensor:
        """(rows, layers, 1, width), from shared-space embeddings and what the text must express."""
        biases = self.embedding_bias(embeds.to(self.embedding_bias.weight))
        if condition is not None:
            biases = biases + self.condition_bias(condition.to(biases.dtype))
        return biases.view(len(embeds), len(self.layers), 1, self.config.hidden_size)

    def forward(self, input_ids: Tensor, memory: Tensor, cache: Cache | None = None) -> Tensor:
        """Logits of the next token at each position: (rows, length, vocabulary)."""
        start = 0 if cache is None else int(cache.get_seq_length())
        end = start + input_ids.shape[1]
        if end > self.config.max_position_embeddings:
            raise ValueError(f"the decoder writes at most {self.config.max_position_embeddings} tokens")
        if cache is None:
            return self.run(input_ids, slice(start, end), memory)
        places = torch.arange(cache.get_mask_sizes(end - start, 0)[0], device=input_ids.device)
        return self.run(input_ids, slice(start, end), memory, cache.update, places <= places[start:end, None])

    def run(
        self,
        input_ids: Tensor,
        positions: slice | Tensor,
        memory: Tensor,
        remember: Remember | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        return F.linear(self.hidden(input_ids, positions, memory, remember, mask), self.embed_tokens.weight)

    def hidden(
        self,
        input_ids: Tensor,
        positions: slice | Tensor,
        memory: Tensor,
        remember: Remember | None,
        mask: Tensor | None,
    ) -> Tensor:
        """Without `remember`, attention is causal. With it, a token attends to all that `mask` does not hide."""
        hidden = self.embed_tokens(input_ids) + self.embed_positions.weight[positions]
        for layer, bias in zip(self.layers, memory.unbind(1), strict=True):
            hidden = layer(hidden, bias, remember, mask)
        return self.norm(hidden)
