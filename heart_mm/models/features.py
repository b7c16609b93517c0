"""What passes between the stages of a base model."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from heart_mm.structures.frames import FrameLayout


class Tokens(NamedTuple):
    values: Tensor  # (..., D)
    mask: Tensor  # (...), true on real tokens


@dataclass
class FrameFeatures:
    """Each frame's feature grid, flattened row by row, before it meets the sentence."""

    cells: Tensor  # (B, T, N, D)
    cell_mask: Tensor  # (B, N)
    positions: Tensor  # (B, N, D) codes of the cells' places
    centres: Tensor  # (B, N, 2) x, y of each cell as shares of the frame
    layout: FrameLayout

    def tokens(self) -> Tokens:
        return Tokens(self.cells, self.layout.mask[:, :, None] & self.cell_mask[:, None])


@dataclass
class FusedFeatures:
    """The cross-modal encoder's result."""

    memory: Tensor  # (F, N + L, D)
    memory_mask: Tensor  # (F, N + L)
    memory_positions: Tensor  # (F, N + L, D)
    frame_tokens: Tensor  # (B, T, D)
    video_token: Tensor  # (B, D)
    layout: FrameLayout


@dataclass
class Prediction:
    """Every decoder layer's answer, in float32. The last layer's is the model's."""

    boxes: Tensor  # (K, B, T, 4) cx, cy, w, h as shares of the frame
    boundary_logits: Tensor  # (K, B, T, 2) start and end
    actionness_logits: Tensor  # (K, B, T)
    frame_mask: Tensor  # (B, T)
    states: Tensor  # (B, T, D) the last layer's output, from which the boxes are read
    time_attention: Tensor | None = None  # (K, B, T, T) from each frame to the others
    cell_attention: Tensor | None = None  # (K, B, T, N + L) from each frame's query to its memory


@dataclass
class GrounderOutput:
    """A prediction, and the features that alignment reads."""

    prediction: Prediction
    frames: FrameFeatures  # before any perturbation
    text: Tokens
    fused: FusedFeatures

    def tokens(self, level: str) -> Tokens:
        """The features of one level: visual, text, frame, video or decoder."""
        frame_mask = self.prediction.frame_mask
        return {
            'visual': self.frames.tokens(),
            'text': self.text,
            'frame': Tokens(self.fused.frame_tokens, frame_mask),
            'video': Tokens(self.fused.video_token, frame_mask[:, 0]),
            'decoder': Tokens(self.prediction.states, frame_mask),
        }[level]
