"""Statistics that a model keeps of its data. A module names such buffers in `running_means`."""

import torch
from torch import Tensor, nn

BATCH_NORMS = nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d


def ema_update(usual: Tensor, value: Tensor, momentum: float) -> None:
    """Move `usual` towards a batch's `value`. From 0 it goes all the way."""
    value = torch.where(value.isfinite(), value, usual)  # its step is skipped, but this would stay
    usual.copy_(torch.where(usual != 0, usual.lerp(value, momentum), value))


def running_means(model: nn.Module) -> list[Tensor]:
    """Those that a training batch moves. The loop averages them over each step's batches."""
    found: list[Tensor] = []
    for module in (x for x in model.modules() if x.training):
        is_norm = isinstance(module, BATCH_NORMS) and module.track_running_stats
        names = ('running_mean', 'running_var') if is_norm else getattr(module, 'running_means', ())
        found += map(module.get_buffer, names)
    return found
