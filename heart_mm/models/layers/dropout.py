"""Dropout whose mask is cheap on a CPU, where torch draws one number at a time."""

import numpy as np
import torch
from torch import Tensor, nn

LEVELS = 2**16  # a rate is rounded to a multiple of 1 / LEVELS


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        if not self.draws_for(x):
            return super().forward(x)
        return (x * self._kept(x)).mul_(1 / (1 - self.p))

    def with_relu(self, x: Tensor) -> Tensor:
        """dropout(relu(x)), overwriting `x`."""
        if not self.draws_for(x):
            return self(x.relu_())
        # ReLU passes no gradient where it gave 0, so autograd need not see the mask or keep it.
        x.detach().mul_(self._kept(x))
        return x.mul_(1 / (1 - self.p)).relu_()

    def draws_for(self, x: Tensor) -> bool:
        return self.training and 0 < self.p < 1 and x.is_cpu

    def _kept(self, x: Tensor) -> Tensor:
        # Seeded by torch, so that a step's seed and a recomputed layer repeat the mask.
        words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(x.numel() // 4 + 1)
        kept = words.view(np.uint16)[: x.numel()] >= round(self.p * LEVELS)
        return torch.from_numpy(kept.view(np.uint8)).view(x.shape)
