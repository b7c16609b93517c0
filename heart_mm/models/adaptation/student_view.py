"""The student's own view of a clip, and the tube mapped into it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import torch
from torch import Tensor

from heart_mm.models.adaptation.warps import Warp, draw_pace, draw_reframings, uniform
from heart_mm.registry import MODELS
from heart_mm.structures.targets import TubeTargets


class Change(Protocol):
    def __call__(self, clip: Tensor) -> Tensor: ...


class View(ABC):
    """A random change to clips that their tubes can follow exactly."""

    @abstractmethod
    def draw(
        self, clips: Sequence[Tensor], tubes: TubeTargets, sentences: Sequence[str] = ()
    ) -> tuple[Sequence[Change], TubeTargets]:
        """How each clip is to change, and the tubes as they then are."""

    def __call__(
        self, clips: Sequence[Tensor], tubes: TubeTargets, sentences: Sequence[str] = ()
    ) -> tuple[list[Tensor], TubeTargets]:
        warps, tubes = self.draw(clips, tubes, sentences)
        return [warp(clip) for warp, clip in zip(warps, clips, strict=True)], tubes


@MODELS.register_module()
@dataclass
class StudentView(View):
    """Shows the student a harder clip than the teacher saw, so that it cannot copy its errors.

    Args:
        zoom, shift: as in `ScaleJitter.draw`. The tube stays in the picture.
        pace: as in `draw_pace`.
        prob: of scale jitter in each clip, and of temporal resampling.
    """

    zoom: float = 1.5
    shift: float = 0.15
    pace: float = 1.6
    prob: float = 0.8

    def draw(
        self, clips: Sequence[Tensor], tubes: TubeTargets, sentences: Sequence[str] = ()
    ) -> tuple[list[Warp], TubeTargets]:
        times, tubes = self._change_pace(clips, tubes)
        limits = [(self.zoom, self.shift) if uniform(0, 1) < self.prob else (1, 0) for _ in clips]
        reframings, gain, offset = draw_reframings(clips, tubes, limits)
        warps = list(map(Warp, times, reframings, strict=True))
        return warps, replace(tubes, boxes=tubes.boxes * gain + offset)

    def _change_pace(
        self, clips: Sequence[Tensor], tubes: TubeTargets
    ) -> tuple[list[Tensor], TubeTargets]:
        times = torch.arange(tubes.boxes.shape[1]).repeat(len(clips), 1)
        spans = tubes.spans.tolist()
        for i, clip in enumerate(clips):
            if self.pace > 1 and uniform(0, 1) < self.prob:
                frames, spans[i] = draw_pace(len(clip), spans[i], self.pace)
                times[i, : len(clip)] = torch.tensor(frames)
        times = times.to(tubes.boxes.device, non_blocking=True)
        return [row[: len(clip)] for clip, row in zip(clips, times, strict=True)], replace(
            tubes,
            spans=torch.tensor(spans).to(times.device, non_blocking=True),
            boxes=tubes.boxes.take_along_dim(times[..., None], dim=1),
            box_weights=tubes.box_weights.take_along_dim(times, dim=1),
        )
