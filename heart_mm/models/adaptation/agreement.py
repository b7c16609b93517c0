"""Pseudo labels that a teacher gives twice, from two views of a clip."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from heart_mm.models.adaptation.running_mean import ema_update
from heart_mm.models.adaptation.warps import draw_reframings
from heart_mm.models.grounders.base import Grounder
from heart_mm.models.grounders.spans import read_targets
from heart_mm.registry import MODELS
from heart_mm.structures.targets import TubeTargets


@MODELS.register_module()
class AgreementLabeller(nn.Module):
    """The teacher looks at a clip with and without scale jitter. The label is the answers' mean.

    Args:
        zoom, shift: of the second look, as in `ScaleJitter.draw`.
        ratio: a label is kept if the vIoU of its two answers reaches this share of the usual one.
        momentum: the weight of each batch in what is usual.
    """

    level: Tensor
    running_means = ('level',)

    def __init__(
        self,
        zoom: float = 1.3,
        shift: float = 0.1,
        ratio: float = 0.9,
        momentum: float = 0.05,
    ) -> None:
        super().__init__()
        self.zoom, self.shift, self.ratio, self.momentum = zoom, shift, ratio, momentum
        self.register_buffer('level', torch.tensor(0.0))  # 0 until a batch has been seen

    def label(
        self,
        teacher: Grounder,
        clips: Sequence[Tensor],
        sentences: Sequence[str],
        source: TubeTargets | None = None,
    ) -> TubeTargets:
        first = teacher.run(clips, sentences).prediction
        answers = read_targets(first)
        limits = [(self.zoom, self.shift)] * len(clips)
        views, gain, offset = draw_reframings(clips, answers, limits)
        shown = [view.frames(clip) for view, clip in zip(views, clips, strict=True)]
        second = teacher.run(shown, sentences).prediction
        second = replace(second, boxes=(second.boxes - offset) / gain)

        agreement = answers.overlap(read_targets(second))
        ema_update(self.level, agreement.mean(), self.momentum)
        both = replace(
            first,
            boxes=first.boxes.lerp(second.boxes, 0.5),
            boundary_logits=first.boundary_logits + second.boundary_logits,
        )
        return replace(read_targets(both), kept=agreement >= self.ratio * self.level)

    def _load_from_state_dict(self, weights: dict[str, Tensor], prefix: str, *args: Any) -> None:
        for name in ('source_side', 'target_side'):  # of 0.5.0
            weights.pop(prefix + name, None)
        super()._load_from_state_dict(weights, prefix, *args)
