"""A base model of one's own: each frame's box is read from the cells that match the sentence."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from heart_mm.models import Grounder
from heart_mm.models.features import FrameFeatures, FusedFeatures, Prediction, Tokens
from heart_mm.models.grounders.spans import boundaries_of_actionness
from heart_mm.models.layers.text import TextEncoder
from heart_mm.models.layers.transformer import MLP, Head, attention_weights
from heart_mm.models.layers.visual import VisualEncoder
from heart_mm.registry import MODELS


@MODELS.register_module()
class HeatmapGrounder(Grounder):
    def __init__(self, width: int = 64, **kwargs: Any) -> None:
        super().__init__(width, **kwargs)
        self.visual = VisualEncoder({'type': 'SmallConvNet'}, width)
        self.text = TextEncoder({'type': 'WordEncoder'}, width, dropout=0.0)
        self.mixer = MLP(width, width, width)
        self.heat, self.head = nn.Linear(width, 1, bias=False), Head(width, width, 5)

    def encode_frames(self, clips: Sequence[Tensor]) -> FrameFeatures:
        return self.visual(clips)

    def encode_text(self, sentences: Sequence[str]) -> Tokens:
        return self.text(self.text.body.tokenize(sentences))

    def fuse(self, frames: FrameFeatures, text: Tokens) -> FusedFeatures:
        layout = frames.layout
        cells = layout.pack(frames.cells)  # (F, N, D), the real frames only
        memory = cells + self.mixer(cells * layout.repeat(text.mean())[:, None])
        mask, positions = layout.repeat(frames.cell_mask), layout.repeat(frames.positions)
        return FusedFeatures.pooled(memory, mask, positions, layout)

    def decode(self, fused: FusedFeatures) -> Prediction:
        heat = attention_weights(self.heat(fused.memory).squeeze(2), fused.memory_mask)  # (F, N)
        states = fused.layout.pad((heat[..., None] * fused.memory).sum(dim=1))  # (B, T, D)
        answers = self.head(states)[None]  # (K, B, T, 5), with K = 1 layer
        return Prediction(
            boxes=answers[..., :4].sigmoid(),
            boundary_logits=boundaries_of_actionness(answers[..., 4]),
            actionness_logits=answers[..., 4],
            frame_mask=fused.layout.mask,
            states=states,
            cell_attention=fused.layout.pad(heat)[None],
        )

    def encoders(self) -> dict[str, nn.Module]:
        return {'visual': self.visual, 'text': self.text, 'cross_modal': self.mixer}
