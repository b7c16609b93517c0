import torch
from mmengine.dist import all_reduce
from torch import Tensor


def follow(usual: Tensor, value: Tensor, momentum: float) -> None:
    """Move `usual` towards the mean of every process's `value`. From 0 it goes all the way."""
    all_reduce(value, 'mean')
    value = torch.where(value.isfinite(), value, usual)  # its step is skipped, but this would stay
    usual.copy_(torch.where(usual != 0, usual.lerp(value, momentum), value))
