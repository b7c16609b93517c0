"""Muon (Jordan et al., 2024) for a model of many small matrices."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from heart_mm.registry import OPTIMIZERS

NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
ITERATIONS = 5
SIDES = 16, 1024  # of a matrix that is orthogonalised. Heads are narrower, and embeddings longer
STEP_SIZE = 0.2  # of an orthogonal update's entries, so that it takes AdamW's rates


@OPTIMIZERS.register_module()
class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for hidden matrices and convolutions, and AdamW for the rest.

    torch's own Muon takes neither convolutions nor vectors, and works one matrix at a time in
    bfloat16, which many CPUs only emulate. This one takes all matrices of a shape together.
    """

    def __init__(self, params: Iterable[Any], momentum: float = 0.9, **kwargs: Any) -> None:
        super().__init__(params, **{'fused': True, **kwargs})
        self.momentum = momentum

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        taken = {}
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group['params']:
                if weight.grad is not None and _is_hidden(weight):
                    by_shape[weight.shape].append(weight)
                    taken[weight] = weight.grad
            for weights in by_shape.values():
                self._update(weights, group['lr'], group['weight_decay'])
        for weight in taken:
            weight.grad = None  # AdamW passes over it
        super().step()
        for weight, gradient in taken.items():
            weight.grad = gradient

    def _update(self, weights: list[Any], rate: float, decay: float) -> None:
        for weight in weights:
            if not self.state[weight]:  # AdamW looks for a `step` in every state that it loads
                self.state[weight].update(step=torch.zeros(()), average=torch.zeros_like(weight))
        gradients, averages = [w.grad for w in weights], [self.state[w]['average'] for w in weights]
        torch._foreach_lerp_(averages, gradients, 1 - self.momentum)
        ahead = torch.stack(gradients).lerp_(torch.stack(averages), self.momentum)  # Nesterov's
        matrices = ahead.flatten(2)
        updates = orthogonalise(matrices).reshape(ahead.shape).unbind()
        torch._foreach_mul_(weights, 1 - rate * decay)
        torch._foreach_add_(
            weights, updates, alpha=-rate * STEP_SIZE * max(matrices.shape[1:]) ** 0.5
        )


def orthogonalise(matrices: Tensor) -> Tensor:
    """(n, rows, columns): the same singular vectors, with singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def _is_hidden(weight: Tensor) -> bool:
    sides = (len(weight), weight[0].numel()) if weight.dim() > 1 else (1,)
    return SIDES[0] <= min(sides) and max(sides) <= SIDES[1]
