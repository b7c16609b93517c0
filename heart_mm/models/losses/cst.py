"""Cycle self-training (Liu et al., NeurIPS 2021), with frames as its samples."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from heart_mm.models.features import DomainOutput
from heart_mm.models.losses.frame_classes import FrameClasses
from heart_mm.models.precision import in_float64
from heart_mm.registry import MODELS


@MODELS.register_module()
class CSTLoss(nn.Module):
    """A classifier fitted to the target's pseudo labels must also be right on the source.

    Args:
        ridge: the penalty of that classifier, a ridge regression.
        alpha, temperature: of the Tsallis entropy of the target's actionness.
    """

    def __init__(
        self,
        cycle_weight: float = 0.5,
        entropy_weight: float = 0.08,
        ridge: float = 1e-3,
        alpha: float = 1.9,
        temperature: float = 2.0,
    ) -> None:
        super().__init__()
        self.cycle_weight, self.entropy_weight = cycle_weight, entropy_weight
        self.ridge, self.alpha, self.temperature = ridge, alpha, temperature

    def forward(self, source: DomainOutput, target: DomainOutput) -> dict[str, Tensor]:
        on_source, on_target = FrameClasses.of(source), FrameClasses.of(target)
        return {
            'loss_cst_cycle': self.cycle_weight * self.cycle(on_source, on_target),
            'loss_cst_entropy': self.entropy_weight * self.entropy(on_target.logits),
        }

    def cycle(self, source: FrameClasses, target: FrameClasses) -> Tensor:
        # A clip's frames are nearly alike, so the system is too ill-conditioned for float32.
        own, other = (normalize(in_float64(x.features), dim=1) for x in (source, target))
        # With two classes, one-hot minus 1/2 has two opposite columns, so one stands for both.
        own_classes, other_classes = (in_float64(x.inside) - 0.5 for x in (source, target))
        kernel = other @ other.T + self.ridge * torch.eye(len(other), device=other.device)
        weights = other.T @ torch.linalg.solve_ex(kernel, other_classes).result
        return (own @ weights - own_classes).square().mean().float().to(source.features.device)

    def entropy(self, logits: Tensor) -> Tensor:
        logs = nn.functional.logsigmoid(torch.stack([logits, -logits]) / self.temperature)
        return (1 - (self.alpha * logs).exp().sum(dim=0)).mean() / (self.alpha - 1)
