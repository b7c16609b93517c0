"""What the head adds to the types of the base-model contract."""

from dataclasses import dataclass, field, replace
from typing import Self

from torch import Tensor

from heart_mm.models.features import FrameFeatures, FusedFeatures, Prediction


@dataclass
class CellFeatures(FrameFeatures):
    clips: list[Tensor] = field(default_factory=list)  # as they came, for the second look

    @property
    def grids(self) -> Tensor:
        """(B, 2) columns and rows."""
        return self.centres.new_tensor([clip.shape[:1:-1] for clip in self.clips])

    def select(self, clips: list[int]) -> Self:
        return replace(super().select(clips), clips=[self.clips[i] for i in clips])


@dataclass
class HeatMaps(FusedFeatures):
    frames: CellFeatures
    sentences: Tensor  # (B, D)
    heat: Tensor  # (B, T, N) logits of the object's centre being in a cell
    match: Tensor  # (B, T) logits of the frame showing the sentence's kind of thing


@dataclass(kw_only=True)
class HeadPrediction(Prediction):
    member_logits: Tensor  # (B, members, T) of actionness, given that the frame matches
    match: Tensor  # (B, T)
