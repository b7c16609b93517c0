"""Post-norm transformer layers in DETR's style. Tensors are batch first."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from heart_mm.models.features import FusedFeatures
from heart_mm.models.layers.dropout import Dropout

CPU_TOKENS = 6000  # in one part of an encoder layer's batch, so that it stays in the cache


class LayerShape(NamedTuple):
    width: int
    heads: int
    hidden: int  # channels inside the feed-forward block
    dropout: float
    with_cp: bool = False  # encoder layers keep no activations, and run again to go backward


class MLP(nn.Module):
    """Linear layers with ReLU between them. `dropout` follows every layer, the last included."""

    def __init__(self, *channels: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(channels))
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            x = self.dropout(layer(x).relu())
        return self.dropout(last(x))


class Head(MLP):
    """An MLP that stays in float32: bfloat16 would round a box by a pixel or more."""

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.float())


class Residual(nn.LayerNorm):
    """Closes a block: norm(x + dropout(update))."""

    def __init__(self, shape: LayerShape) -> None:
        super().__init__(shape.width)
        self.dropout = Dropout(shape.dropout)

    def forward(self, x: Tensor, update: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x + self.dropout(update))


class FeedForward(nn.Module):
    def __init__(self, shape: LayerShape) -> None:
        super().__init__()
        self.expand = nn.Linear(shape.width, shape.hidden)
        self.dropout = Dropout(shape.dropout)
        self.reduce = nn.Linear(shape.hidden, shape.width)
        self.norm = Residual(shape)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.expand(x.flatten(0, -2))  # not a view, which autograd would copy to overwrite
        return self.norm(x, self.reduce(self.dropout.with_relu(hidden)).view(x.shape))


class Attention(nn.Module):
    """Multi-head attention, with the parameters of `nn.MultiheadAttention`.

    Staying batch first spares that module's copies, and `look` has a cheaper form for one query.
    """

    def __init__(self, shape: LayerShape) -> None:
        super().__init__()
        self.heads, self.dropout = shape.heads, Dropout(shape.dropout)
        self.in_proj_weight = nn.Parameter(torch.empty(3 * shape.width, shape.width))
        self.in_proj_bias = nn.Parameter(torch.zeros(3 * shape.width))
        self.out_proj = nn.Linear(shape.width, shape.width)
        nn.init.xavier_uniform_(self.in_proj_weight)
        nn.init.zeros_(self.out_proj.bias)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        """Fused attention over (B, S, D) keys with a (B, S) mask."""
        q, k, v = self._project(query, key, value)
        if self.dropout.draws_for(q):  # a CPU's fused kernel has no dropout
            return self._merge(self._weights(q, k, mask) @ v)
        rate = self.dropout.p * self.training
        fused = nn.functional.scaled_dot_product_attention(q, k, v, mask[:, None, None], rate)
        return self._merge(fused)

    def with_weights(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The same, and its (B, Q, S) probabilities after dropout, averaged over heads."""
        q, k, v = self._project(query, key, value)
        weights = self._weights(q, k, mask)
        return self._merge(weights @ v), weights.mean(dim=1)

    def look(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The same for one (B, D) query in each sequence, with probabilities before dropout."""
        weights, biases = self.in_proj_weight.chunk(3), self.in_proj_bias.chunk(3)
        q = nn.functional.linear(query, weights[0], biases[0])
        logits = key_logits(q, key, weights[1], self.heads) * (q.shape[1] // self.heads) ** -0.5
        attention = attention_weights(logits, mask[:, None])
        seen = self.out_proj(mix_values(self.dropout(attention), value, weights[2], biases[2]))
        return seen, attention.mean(dim=1)

    def _project(self, *inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        parts = zip(inputs, self.in_proj_weight.chunk(3), self.in_proj_bias.chunk(3), strict=True)
        q, k, v = (
            nn.functional.linear(*part).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for part in parts
        )
        return q, k, v

    def _weights(self, q: Tensor, k: Tensor, mask: Tensor) -> Tensor:
        return self.dropout(attention_weights(q * q.shape[-1] ** -0.5 @ k.mT, mask[:, None, None]))

    def _merge(self, by_head: Tensor) -> Tensor:
        return self.out_proj(by_head.transpose(1, 2).flatten(2))


def attention_weights(logits: Tensor, mask: Tensor) -> Tensor:
    return (logits + torch.where(mask, 0.0, -torch.inf)).softmax(dim=-1)  # in float32


def key_logits(query: Tensor, tokens: Tensor, key_weight: Tensor, heads: int) -> Tensor:
    """(B, heads, S): one (B, D) query against the projections of (B, S, D) tokens.

    Projecting the query backwards costs 1 / S of projecting every token. The keys' bias adds the
    same to all of a head's logits, so a softmax does not see it.
    """
    by_head = key_weight.unflatten(0, (heads, -1))
    return torch.einsum('bhc,hcd->bhd', query.unflatten(1, (heads, -1)), by_head) @ tokens.mT


def mix_values(attention: Tensor, tokens: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """(B, D): the projections of (B, S, D) tokens under (B, heads, S) attention. Mixes first."""
    heads = attention.shape[1]
    mixed = torch.einsum('bhd,hcd->bhc', attention @ tokens, weight.unflatten(0, (heads, -1)))
    total = attention.sum(dim=2, keepdim=True)  # not 1 after dropout
    return (mixed + total * bias.view(heads, -1)).flatten(1)


class EncoderLayer(nn.Module):
    def __init__(self, shape: LayerShape) -> None:
        super().__init__()
        self.self_attention, self.self_norm = Attention(shape), Residual(shape)
        self.feed_forward = FeedForward(shape)
        self.with_cp = shape.with_cp

    def forward(self, x: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        attend: Callable[..., Tensor] = self._attend
        if self.with_cp and torch.is_grad_enabled():
            attend = partial(checkpoint, attend, use_reentrant=False)
        rows = max(1, CPU_TOKENS // x.shape[1])
        if not x.is_cpu or len(x) <= rows:
            return attend(x, positions, mask)
        parts = (whole.split(rows) for whole in (x, positions.expand_as(x), mask))
        return torch.cat([attend(*part) for part in zip(*parts, strict=True)])

    def _attend(self, x: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        placed = x + positions
        return self.feed_forward(self.self_norm(x, self.self_attention(placed, placed, x, mask)))


class DecoderLayer(nn.Module):
    """One query for each frame. It attends across the clip, then to its own frame's memory."""

    def __init__(self, shape: LayerShape) -> None:
        super().__init__()
        self.self_attention, self.self_norm = Attention(shape), Residual(shape)
        self.cross_attention, self.cross_norm = Attention(shape), Residual(shape)
        self.feed_forward = FeedForward(shape)

    def forward(
        self, x: Tensor, self_code: Tensor, cross_code: Tensor, keys: Tensor, fused: FusedFeatures
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The new (B, T, D) state, and its attention: (B, T, T) and (B, T, N + L).

        The codes are added to the queries. `keys` is the memory plus its positions.
        """
        layout, placed = fused.layout, x + self_code
        update, time_attention = self.self_attention.with_weights(placed, placed, x, layout.mask)
        x = self.self_norm(x, update)
        query = layout.pack(x + cross_code)
        seen, attention = self.cross_attention.look(query, keys, fused.memory, fused.memory_mask)
        x = self.feed_forward(self.cross_norm(x, layout.pad(seen)))
        return x, time_attention, layout.pad(attention)


class FrameDecoder(nn.Module):
    """A stack of `DecoderLayer` from a state of zeros. Gives every layer's results, (K, ...)."""

    def __init__(self, shape: LayerShape, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(DecoderLayer(shape) for _ in range(layers))
        self.norm = nn.LayerNorm(shape.width)

    def forward(
        self, self_code: Tensor, cross_code: Tensor, fused: FusedFeatures
    ) -> tuple[Tensor, Tensor, Tensor]:
        x, keys = torch.zeros_like(fused.frame_tokens), fused.memory + fused.memory_positions
        results = []
        for layer in self.layers:
            x, *attentions = layer(x, self_code, cross_code, keys, fused)
            results.append((x, *attentions))
        states, across_frames, on_memory = map(torch.stack, zip(*results, strict=True))
        return self.norm(states), across_frames, on_memory
