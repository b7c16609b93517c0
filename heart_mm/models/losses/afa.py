"""Adversarial feature alignment: Eq. 1, 2 and 6 of HEART."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from heart_mm.errors import InputError
from heart_mm.models.features import DomainOutput, Tokens
from heart_mm.models.layers.transformer import MLP
from heart_mm.registry import MODELS

PAPER_WEIGHTS = frozendict(visual=0.3, text=0.3, frame=1.0, video=1.0)


class ReverseGradient(torch.autograd.Function):
    """The identity, whose gradient is multiplied by `-strength`."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, strength: float) -> Tensor:
        ctx.strength = strength
        return x.view_as(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return -ctx.strength * gradient, None


@MODELS.register_module()
class AFALoss(nn.Module):
    """A discriminator at each level learns the domain, and the encoders learn to hide it.

    Both domains count the same, so an accuracy of 0.5 means that they cannot be told apart. So
    does each clip, however many tokens it has, so the loss does not depend on the batch's size.

    Args:
        weights: changes to the paper's weight for each level; 0 leaves a level out.
        reversal: how strongly the encoders feel the reversed gradient.
    """

    def __init__(
        self, width: int, weights: Mapping[str, float] | None = None, reversal: float = 1.0
    ) -> None:
        super().__init__()
        if unknown := set(weights or ()) - set(PAPER_WEIGHTS):
            raise InputError(f'AFALoss has no level {unknown.pop()!r}. Use {list(PAPER_WEIGHTS)}.')
        self.weights = {level: w for level, w in {**PAPER_WEIGHTS, **(weights or {})}.items() if w}
        self.reversal = reversal
        self.discriminators = nn.ModuleDict(
            {level: MLP(width, width, width, 1) for level in self.weights}
        )

    def forward(self, source: DomainOutput, target: DomainOutput) -> dict[str, Tensor]:
        results = {}
        for level, weight in self.weights.items():
            on_source = self._judge(level, source.output.tokens(level), sign=1)
            on_target = self._judge(level, target.output.tokens(level), sign=-1)
            error, accuracy = (on_source + on_target) / 2
            results[f'loss_afa_{level}'] = weight * error
            results[f'afa_accuracy_{level}'] = accuracy.detach()
        return results

    def _judge(self, level: str, tokens: Tokens, sign: int) -> Tensor:
        """The cross-entropy and accuracy on real tokens whose logits should have `sign`."""
        features = ReverseGradient.apply(tokens.values.float(), self.reversal)
        margins = sign * self.discriminators[level](features).squeeze(-1).float()
        scores = torch.stack([nn.functional.softplus(-margins), (margins > 0).float()])
        real = tokens.mask.reshape(len(tokens.mask), -1)  # (B, tokens)
        return ((scores.view(2, *real.shape) * real).sum(dim=2) / real.sum(dim=1)).mean(dim=1)
