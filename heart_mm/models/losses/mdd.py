"""Maximum density divergence (Li et al., TPAMI 2020), with frames as its samples."""

import torch
from torch import Tensor, nn

from heart_mm.models.features import DomainOutput
from heart_mm.models.losses.frame_classes import FrameClasses
from heart_mm.registry import MODELS


@MODELS.register_module()
class MDDLoss(nn.Module):
    """The paper's three mean squared distances, on features of unit length.

    The first is between the i-th frames of the two domains. The others are between the frames of
    one class within each domain.
    """

    def __init__(self, weight: float = 0.05) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, source: DomainOutput, target: DomainOutput) -> dict[str, Tensor]:
        return {'loss_mdd': self.weight * divergence(*map(FrameClasses.of, (source, target)))}


def divergence(source: FrameClasses, target: FrameClasses) -> Tensor:
    own, other = (nn.functional.normalize(x.features, dim=1) for x in (source, target))
    pairs = min(len(own), len(other))
    between = (own[:pairs] - other[:pairs]).square().sum(dim=1).mean()
    return between + _within(own, source.inside) + _within(other, target.inside)


def _within(features: Tensor, classes: Tensor) -> Tensor:
    same = (classes[:, None] == classes).triu(diagonal=1)
    with torch.autocast(features.device.type, enabled=False):
        distances = 2 - 2 * features @ features.T
    return (distances * same).sum() / same.sum().clamp(min=1)
