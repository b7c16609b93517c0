"""Pseudo labels that a teacher gives twice, from two views of a clip."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from heart_mm.models.adaptation.running_mean import ema_update
from heart_mm.models.adaptation.warps import draw_reframings
from heart_mm.models.grounders.base import Grounder
from heart_mm.models.grounders.spans import read_targets
from heart_mm.registry import MODELS
from heart_mm.structures.targets import TubeTargets

TRUSTED_ZOOM = 0.15  # the logarithm of a zoom from which only the second look gives the boxes


@MODELS.register_module()
class AgreementLabeller(nn.Module):
    """The teacher looks at a clip with and without scale jitter. The label is the answers' mean.

    A model pulls every box towards the sizes that it knows, and a student would keep that error. So
    where the target's objects are smaller or larger than the source's, the second look is zoomed
    to undo the difference, and its boxes count for more. With no source data, the teacher's own
    `box_side` stands for the source's.

    Args:
        zoom, shift: the random part of the second look, as in `ScaleJitter.draw`.
        ratio: a label is kept if the vIoU of its two answers reaches this share of the usual one.
        momentum: the weight of each batch in what is usual.
        max_zoom: the largest difference in size that is undone.
    """

    level: Tensor
    source_side: Tensor
    target_side: Tensor
    running_means = 'level', 'source_side', 'target_side'

    def __init__(
        self,
        zoom: float = 1.3,
        shift: float = 0.1,
        ratio: float = 0.9,
        momentum: float = 0.05,
        max_zoom: float = 2.5,
    ) -> None:
        super().__init__()
        self.zoom, self.shift, self.ratio, self.momentum = zoom, shift, ratio, momentum
        self.max_zoom = max_zoom
        for name in self.running_means:
            self.register_buffer(name, torch.tensor(0.0))  # 0 until a batch has been seen

    def label(
        self,
        teacher: Grounder,
        clips: Sequence[Tensor],
        sentences: Sequence[str],
        source: TubeTargets | None = None,
    ) -> TubeTargets:
        first = teacher.run(clips, sentences).prediction
        answers = read_targets(first)
        if source is None:
            self.source_side.copy_(teacher.box_side)
        else:
            ema_update(self.source_side, source.typical_side(), self.momentum)
        ema_update(self.target_side, answers.typical_side(), self.momentum)
        zoom = float((self.source_side / self.target_side).nan_to_num()) or 1.0
        zoom = min(max(zoom, 1 / self.max_zoom), self.max_zoom)
        limits = [(self.zoom, self.shift)] * len(clips)
        views, gain, offset = draw_reframings(clips, answers, limits, around=zoom)
        shown = [view.frames(clip) for view, clip in zip(views, clips, strict=True)]
        second = teacher.run(shown, sentences).prediction
        second = replace(second, boxes=(second.boxes - offset) / gain)

        agreement = answers.overlap(read_targets(second))
        ema_update(self.level, agreement.mean(), self.momentum)
        trust = min(1.0, (1 + abs(math.log(zoom)) / TRUSTED_ZOOM) / 2)
        both = replace(
            first,
            boxes=first.boxes.lerp(second.boxes, trust),
            boundary_logits=first.boundary_logits + second.boundary_logits,
        )
        return replace(read_targets(both), kept=agreement >= self.ratio * self.level)
