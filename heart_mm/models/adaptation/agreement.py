"""Pseudo labels that a teacher gives twice, from two views of a clip."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from mmengine.dist import all_reduce
from torch import Tensor, nn

from heart_mm.models.adaptation.warps import reframe
from heart_mm.models.grounders.base import Grounder
from heart_mm.models.grounders.spans import read_targets
from heart_mm.registry import MODELS
from heart_mm.structures.targets import TubeTargets


@MODELS.register_module()
class AgreementLabeller(nn.Module):
    """The teacher looks at a clip as it is and reframed. The label is the mean of both answers.

    Args:
        zoom, shift: of the second look, as in `Reframing.draw`.
        ratio: a label is kept if the vIoU of its two answers reaches this share of the usual one.
        momentum: the weight of each batch in the usual vIoU.
    """

    level: Tensor

    def __init__(
        self, zoom: float = 1.3, shift: float = 0.1, ratio: float = 0.9, momentum: float = 0.05
    ) -> None:
        super().__init__()
        self.zoom, self.shift, self.ratio, self.momentum = zoom, shift, ratio, momentum
        self.register_buffer('level', torch.tensor(0.0))

    def label(
        self, teacher: Grounder, clips: Sequence[Tensor], sentences: Sequence[str]
    ) -> TubeTargets:
        first = teacher.run(clips, sentences).prediction
        answers = read_targets(first)
        shown, gain, offset = reframe(clips, answers, [(self.zoom, self.shift)] * len(clips))
        second = teacher.run(shown, sentences).prediction
        second = replace(second, boxes=(second.boxes - offset) / gain)

        agreement = answers.overlap(read_targets(second))
        mean = agreement.mean()
        all_reduce(mean, 'mean')
        self.level.copy_(torch.where(self.level > 0, self.level.lerp(mean, self.momentum), mean))
        both = replace(
            first,
            boxes=(first.boxes + second.boxes) / 2,
            boundary_logits=first.boundary_logits + second.boundary_logits,
        )
        return replace(read_targets(both), kept=agreement >= self.ratio * self.level)
