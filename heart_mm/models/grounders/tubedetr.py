"""TubeDETR (Yang et al., CVPR 2022), written from a specification of its released model."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from mmengine.logging import print_log
from torch import Tensor, nn

from heart_mm.errors import InputError
from heart_mm.models.features import FrameFeatures, FusedFeatures, Prediction, Tokens
from heart_mm.models.grounders.detr import DetrGrounder
from heart_mm.models.grounders.spans import actionness_of_boundaries
from heart_mm.models.layers.positions import TimeTable
from heart_mm.models.layers.transformer import EncoderLayer, FrameDecoder, Head, LayerShape
from heart_mm.registry import MODELS

AUTHORS_LOSS = {'type': 'TubeLoss', 'weights': {'giou': 2.0, 'actionness': 0.0}, 'sigma': 1.0}


@MODELS.register_module()
class TubeDETR(DetrGrounder):
    """One query for each frame, over a slow and a fast path. The defaults are the released model's.

    The authors' model has no actionness head. This one has one only if its loss trains it, and
    otherwise derives actionness from the start and end.

    Args:
        stride: every `stride`-th frame takes the slow path. It is stored with the weights, and a
            checkpoint's replaces this one.
        hidden: channels inside the feed-forward blocks.
        head_dropout: on the start, end and actionness heads, their logits included.
        max_frames: the most frames in a clip.
        kwargs: those of `DetrGrounder`.
    """

    corner_range = (-math.inf, math.inf)  # as its authors score it
    added_heads = ('actionness_head',)

    def __init__(
        self,
        backbone: dict[str, Any],
        text_encoder: dict[str, Any],
        stride: int = 4,
        width: int = 256,
        heads: int = 8,
        hidden: int = 2048,
        encoder_layers: int = 6,
        decoder_layers: int = 6,
        dropout: float = 0.1,
        head_dropout: float = 0.5,
        max_frames: int = 200,
        loss: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            backbone, text_encoder, width, dropout, loss=loss or AUTHORS_LOSS, **kwargs
        )
        if stride < 1:
            raise InputError(f"TubeDETR's stride is {stride}. Give 1 or more.")
        shape = LayerShape(width, heads, hidden, dropout, self.with_cp)
        self.stride = stride
        self.register_buffer('trained_stride', torch.tensor(stride))
        self.cross_encoder: SlowFastEncoder = SlowFastEncoder(shape, encoder_layers)
        self.query = nn.Parameter(torch.randn(1, width))
        self.time = TimeTable(max_frames, width)
        self.decoder = FrameDecoder(shape, decoder_layers)
        self.box_head = Head(width, width, width, 4)
        self.boundary_head = Head(width, width, 2, dropout=head_dropout)
        self.actionness_head = None
        if 'actionness' in self.tube_loss.weights:
            self.actionness_head = Head(width, width, 1, dropout=head_dropout)

        for weight in (*self.cross_encoder.parameters(), *self.decoder.parameters()):
            if weight.dim() > 1:
                nn.init.xavier_uniform_(weight)
        for weight in self.cross_encoder.fast_residual.parameters():
            nn.init.zeros_(weight)

    def encode_frames(self, clips: Sequence[Tensor]) -> FrameFeatures:
        return self.visual_encoder(clips, gradient_stride=self.stride)

    def fuse(self, frames: FrameFeatures, text: Tokens) -> FusedFeatures:
        return self.cross_encoder(frames, text, self.stride)

    def decode(self, fused: FusedFeatures) -> Prediction:
        real = fused.layout.mask
        query = self.query + self.time(real.shape[1])
        states, time_attention, cell_attention = self.decoder(query, query, fused)
        boundary_logits = self.boundary_head(states)
        if self.actionness_head is None:
            actionness_logits = actionness_of_boundaries(boundary_logits, real)
        else:
            actionness_logits = self.actionness_head(states).squeeze(3)
        return Prediction(
            boxes=self.box_head(states).sigmoid(),
            boundary_logits=boundary_logits,
            actionness_logits=actionness_logits,
            frame_mask=real,
            states=states[-1].float(),
            time_attention=time_attention,
            cell_attention=cell_attention,
        )

    def _load_from_state_dict(
        self, state_dict: dict[str, Tensor], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        stride = int(state_dict.get(f'{prefix}trained_stride', self.stride))
        if stride < 1:
            raise InputError(f'The weights state a stride of {stride}. Use another copy of them.')
        if stride != self.stride:
            print_log(f'Using the stride {stride} of the weights, not {self.stride}', 'current')
        self.stride = stride
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


class SlowFastEncoder(nn.Module):
    """Every `stride`-th frame attends with the sentence. Each frame then adds its own cells."""

    def __init__(self, shape: LayerShape, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer(shape) for _ in range(layers))
        self.fast_encoder = nn.Linear(shape.width, shape.width)
        self.fast_residual = nn.Linear(shape.width, shape.width)

    def forward(self, frames: FrameFeatures, text: Tokens, stride: int) -> FusedFeatures:
        layout, slow_frames = frames.layout, frames.every(stride)
        slow, mask, positions = slow_frames.beside(text)  # (slow frames, N + L, ...)
        for layer in self.layers:
            slow = layer(slow, positions, mask)

        # Each frame takes the result of the last slow frame up to it.
        order = slow_frames.layout.pad(torch.arange(len(slow), device=slow.device))
        source = layout.pack(order.repeat_interleave(stride, dim=1)[:, : layout.mask.shape[1]])
        cells, words = slow[source].tensor_split([frames.cells.shape[2]], dim=1)
        fast = layout.pack(frames.cells if frames.detached is None else frames.detached)
        cells = cells + self.fast_residual(cells + self.fast_encoder(fast))
        memory = torch.cat([cells, words], dim=1)
        return FusedFeatures.pooled(memory, mask[source], positions[source], layout)
