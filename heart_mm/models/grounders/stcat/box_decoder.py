from typing import NamedTuple

import torch
from torch import Tensor, nn

from heart_mm.models.features import FusedFeatures
from heart_mm.models.layers.dropout import Dropout
from heart_mm.models.layers.positions import place_code
from heart_mm.models.layers.transformer import (
    MLP,
    Attention,
    FeedForward,
    Head,
    LayerShape,
    Residual,
    attention_weights,
    key_logits,
    mix_values,
)


class Decoded(NamedTuple):
    boxes: Tensor  # (K, B, T, 4)
    states: Tensor  # (K, B, T, D)
    attention: Tensor  # (K, B, T, N + L)


class BoxDecoder(nn.Module):
    """Refines one anchor box for each frame, layer by layer."""

    def __init__(self, shape: LayerShape, layers: int) -> None:
        super().__init__()
        width = shape.width
        self.layers = nn.ModuleList(BoxDecoderLayer(shape, first=k == 0) for k in range(layers))
        self.anchor_encoder = MLP(2 * width, width, width)
        self.centre_scale = MLP(width, width, width)
        self.norm = nn.LayerNorm(width)
        self.head = Head(width, width, width, 4)

    def forward(self, anchor: Tensor, time: Tensor, fused: FusedFeatures) -> Decoded:
        x = torch.zeros_like(fused.frame_tokens)
        width = x.shape[2]
        anchors, states, attentions = [anchor], [], []
        for depth, layer in enumerate(self.layers):
            if depth > 0:
                # The next anchor reads the state before the norm, unlike the layer's own box.
                anchors.append((self.head(x) + _logit(anchor)).sigmoid())
                anchor = anchors[-1].detach()
            code = place_code(anchor[..., [1, 0, 2, 3]], width)  # y first
            centre = code[..., :width] * (self.centre_scale(x) if depth > 0 else 1)
            x, attention = layer(x, self.anchor_encoder(code), centre, time, fused)
            states.append(x)
            attentions.append(attention)
        normed, starts = self.norm(torch.stack(states)), torch.stack(anchors)
        boxes = (self.head(normed) + _logit(starts)).sigmoid()
        return Decoded(boxes, normed, torch.stack(attentions))


def _logit(share: Tensor) -> Tensor:
    return (share.clamp(min=1e-3) / (1 - share).clamp(min=1e-3)).log()


class BoxDecoderLayer(nn.Module):
    """Attention across frames, then conditional attention to each frame's own memory."""

    def __init__(self, shape: LayerShape, first: bool) -> None:
        super().__init__()
        self.heads = shape.heads

        def linear() -> nn.Linear:
            return nn.Linear(shape.width, shape.width)

        self.self_query, self.self_query_time, self.self_query_anchor = linear(), linear(), linear()
        self.self_key, self.self_key_time, self.self_key_anchor = linear(), linear(), linear()
        self.self_value = linear()
        self.self_attention, self.self_norm = Attention(shape), Residual(shape)

        self.cross_query, self.cross_query_centre = linear(), linear()
        self.cross_query_anchor = linear() if first else None
        self.cross_key, self.cross_key_place = linear(), linear()
        self.cross_value, self.cross_out = linear(), linear()
        self.cross_dropout, self.cross_norm = Dropout(shape.dropout), Residual(shape)
        for key in (self.cross_key, self.cross_key_place):
            key.bias.requires_grad_(False)  # the softmax cancels it; kept for released weights

        self.feed_forward = FeedForward(shape)

    def forward(
        self, x: Tensor, anchor: Tensor, centre: Tensor, time: Tensor, fused: FusedFeatures
    ) -> tuple[Tensor, Tensor]:
        """The new (B, T, D) state, and its (B, T, N + L) attention averaged over heads."""
        layout = fused.layout
        query = self.self_query(x) + self.self_query_time(time) + self.self_query_anchor(anchor)
        key = self.self_key(x) + self.self_key_time(time) + self.self_key_anchor(anchor)
        x = self.self_norm(x, self.self_attention(query, key, self.self_value(x), layout.mask))

        # One query asks for content, the other for a place. In the first layer, where the state
        # is still empty, the content query asks for the anchor's place too.
        what, where = self.cross_query(x), self.cross_query_centre(centre)
        if self.cross_query_anchor is not None:
            what = what + self.cross_query_anchor(anchor)
            where = where + what
        logits = key_logits(
            layout.pack(what), fused.memory, self.cross_key.weight, self.heads
        ) + key_logits(
            layout.pack(where), fused.memory_positions, self.cross_key_place.weight, self.heads
        )
        scale = (2 * x.shape[2] // self.heads) ** -0.5
        attention = attention_weights(logits * scale, fused.memory_mask[:, None])
        value = self.cross_value
        seen = mix_values(self.cross_dropout(attention), fused.memory, value.weight, value.bias)
        x = self.cross_norm(x, layout.pad(self.cross_out(seen)))
        return self.feed_forward(x), layout.pad(attention.mean(dim=1))
