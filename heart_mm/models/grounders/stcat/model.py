import math
from typing import Any

import torch
from torch import Tensor, nn

from heart_mm.models.features import FrameFeatures, FusedFeatures, Prediction, Tokens
from heart_mm.models.grounders.detr import DetrGrounder
from heart_mm.models.grounders.stcat.box_decoder import BoxDecoder
from heart_mm.models.grounders.stcat.encoder import CrossModalEncoder
from heart_mm.models.layers.positions import TimeTable
from heart_mm.models.layers.transformer import FrameDecoder, Head, LayerShape
from heart_mm.registry import MODELS

FROM_MDETR = {
    'cross_encoder.layers.': 'cross_encoder.spatial_layers.',
    'decoder.': 'box_decoder.',
    'box_head.': 'box_decoder.head.',
}


@MODELS.register_module()
class STCAT(DetrGrounder):
    """The Spatio-Temporal Consistency-Aware Transformer. The defaults are the released model's.

    Args:
        hidden: channels inside the feed-forward blocks.
        head_dropout: on the start, end and actionness heads, their logits included.
        max_frames: the most frames in one pass.
        kwargs: those of `DetrGrounder`.
    """

    corner_range = (0.0, math.inf)  # as its authors score it

    def __init__(
        self,
        backbone: dict[str, Any],
        text_encoder: dict[str, Any],
        width: int = 256,
        heads: int = 8,
        hidden: int = 2048,
        encoder_layers: int = 6,
        decoder_layers: int = 6,
        dropout: float = 0.1,
        head_dropout: float = 0.3,
        max_frames: int = 300,
        passes: int = 2,
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, text_encoder, width, dropout, passes=passes, **kwargs)
        shape = LayerShape(width, heads, hidden, dropout, self.with_cp)
        self.cross_encoder = CrossModalEncoder(shape, encoder_layers, max_frames)
        self.template = Template(width)
        self.time = TimeTable(max_frames + 1, width)
        self.box_decoder = BoxDecoder(shape, decoder_layers)
        self.time_decoder = FrameDecoder(shape, decoder_layers)
        self.boundary_head = Head(width, width, 2, dropout=head_dropout)
        self.actionness_head = Head(width, width, 1, dropout=head_dropout)

        for part in (self.cross_encoder, self.template, self.box_decoder, self.time_decoder):
            for name, weight in part.named_parameters():
                if weight.dim() > 1 and not name.startswith('head.'):
                    nn.init.xavier_uniform_(weight)

    def fuse(self, frames: FrameFeatures, text: Tokens) -> FusedFeatures:
        return self.cross_encoder(frames, text)

    def decode(self, fused: FusedFeatures) -> Prediction:
        anchor, content = self.template(fused)
        time = self.time(anchor.shape[1])
        spatial = self.box_decoder(anchor, time, fused)
        temporal, time_attention, _ = self.time_decoder(content + time, content, fused)
        return Prediction(
            boxes=spatial.boxes,
            boundary_logits=self.boundary_head(temporal),
            actionness_logits=self.actionness_head(temporal).squeeze(3),
            frame_mask=fused.layout.mask,
            states=spatial.states[-1].float(),
            time_attention=time_attention,
            cell_attention=spatial.attention,
        )

    def rename_mdetr(self, key: str) -> str | None:
        if key == 'query' or '.cross_attention.' in key:
            return None
        prefix = next((prefix for prefix in FROM_MDETR if key.startswith(prefix)), '')
        return FROM_MDETR.get(prefix, '') + key.removeprefix(prefix)


class Template(nn.Module):
    """The decoders' first queries: a (B, T, 4) anchor and a (B, 1, D) content vector."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain, self.shift = nn.Linear(width, width), nn.Linear(width, width)
        self.anchor, self.content = nn.Linear(width, 4), nn.Linear(width, width)

    def forward(self, fused: FusedFeatures) -> tuple[Tensor, Tensor]:
        video = fused.video_token[:, None]
        frames = self.gain(video).tanh() * fused.frame_tokens + self.shift(video).tanh()
        with torch.autocast(video.device.type, enabled=False):  # the boxes start from it
            anchor = self.anchor(frames.float()).sigmoid()
        return anchor, self.content(video)
