"""What passes between the stages of a base model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from heart_mm.structures.frames import FrameLayout
from heart_mm.structures.targets import TubeTargets


class Search(NamedTuple):
    """A clip, and every sentence to be found in it."""

    frames: Tensor  # (T, 3, H, W) from the data preprocessor
    frame_ids: np.ndarray  # (T,) the video's numbers of those frames
    shape: tuple[int, int]  # the height and width that tubes are measured in
    sentences: list[str]
    video_frames: int | None = None  # of the whole video
    fps: float | None = None


class Tokens(NamedTuple):
    values: Tensor  # (..., D)
    mask: Tensor  # (...), true on real tokens

    def select(self, rows: list[int]) -> Tokens:
        return Tokens(self.values[rows], self.mask[rows])

    def mean(self) -> Tensor:
        """Over the real tokens of the last sequence: (..., S, D) to (..., D)."""
        real = self.mask[..., None]
        return (self.values * real).sum(dim=-2) / real.sum(dim=-2)


@dataclass
class FrameFeatures:
    """Each frame's feature grid, flattened row by row, before it meets the sentence."""

    cells: Tensor  # (B, T, N, D)
    cell_mask: Tensor  # (B, N)
    positions: Tensor  # (B, N, D) codes of the cells' places
    centres: Tensor  # (B, N, 2) x, y of each cell as normalised coordinates
    layout: FrameLayout
    detached: Tensor | None = None  # `cells` again, for a path that must not train the backbone

    def tokens(self) -> Tokens:
        return Tokens(self.cells, self.layout.mask[:, :, None] & self.cell_mask[:, None])

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        detached = None if self.detached is None else change(self.detached)
        return replace(self, cells=change(self.cells), detached=detached)

    def select(self, clips: list[int]) -> Self:
        """A batch of these clips, in this order and with any repeats."""
        layout = FrameLayout([self.layout.lengths[clip] for clip in clips], self.cells.device)
        rows = torch.tensor(clips).to(self.cells.device, non_blocking=True)
        return replace(
            self.map(lambda cells: cells[:, : max(layout.lengths)].index_select(0, rows)),
            cell_mask=self.cell_mask[rows],
            positions=self.positions[rows],
            centres=self.centres[rows],
            layout=layout,
        )

    def every(self, stride: int) -> Self:
        """The frames 0, `stride`, 2 x `stride` and so on of each clip."""
        lengths = [-(-length // stride) for length in self.layout.lengths]
        layout = FrameLayout(lengths, self.cells.device)
        return replace(self.map(lambda cells: cells[:, ::stride]), layout=layout)

    def beside(self, text: Tokens) -> tuple[Tensor, Tensor, Tensor]:
        """Each real frame as a sequence of its cells and words: tokens, mask and position codes.

        They are (F, N + L, D), (F, N + L) and (F, N + L, D). Words have a code of zeros.
        """
        layout = self.layout
        tokens = torch.cat([layout.pack(self.cells), layout.repeat(text.values)], dim=1)
        mask = torch.cat([self.cell_mask, text.mask], dim=1)
        positions = nn.functional.pad(self.positions, (0, 0, 0, text.mask.shape[1]))
        return tokens, layout.repeat(mask), layout.repeat(positions)


@dataclass
class FusedFeatures:
    """The cross-modal encoder's result."""

    memory: Tensor  # (F, N + L, D)
    memory_mask: Tensor  # (F, N + L)
    memory_positions: Tensor  # (F, N + L, D)
    frame_tokens: Tensor  # (B, T, D)
    video_token: Tensor  # (B, D)
    layout: FrameLayout

    @classmethod
    def pooled(cls, memory: Tensor, mask: Tensor, positions: Tensor, layout: FrameLayout) -> Self:
        """For a model without frame and video tokens of its own: means of the memory."""
        frame_tokens = layout.pad(Tokens(memory, mask).mean())
        video_token = Tokens(frame_tokens, layout.mask).mean()
        return cls(memory, mask, positions, frame_tokens, video_token, layout)


@dataclass
class Prediction:
    """Every decoder layer's answer, in float32. The last layer's is the model's."""

    boxes: Tensor  # (K, B, T, 4) cx, cy, w, h as normalised coordinates
    boundary_logits: Tensor  # (K, B, T, 2) start and end
    actionness_logits: Tensor  # (K, B, T)
    frame_mask: Tensor  # (B, T)
    states: Tensor  # (B, T, D) the last layer's output, from which the boxes are read
    time_attention: Tensor | None = None  # (K, B, T, T) from each frame to the others
    cell_attention: Tensor | None = None  # (K, B, T, N + L) from each frame's query to its memory
    candidates: Tensor | None = None  # (B, T, N, 4) each cell's box, if `boxes` is a choice of them


@dataclass
class GrounderOutput:
    """A prediction, and the features that alignment reads."""

    prediction: Prediction
    frames: FrameFeatures  # before any perturbation
    text: Tokens
    fused: FusedFeatures
    sentences: Sequence[str] = ()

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


class DomainOutput(NamedTuple):
    """The student's output on one domain's clips, and their true or pseudo tubes as it saw them."""

    output: GrounderOutput
    tubes: TubeTargets | None
