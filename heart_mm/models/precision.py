from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor

PRECISIONS = ('auto', 'float32', 'bfloat16')


@cache
def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulating it is far slower than float32."""
    if device.type == 'cuda':
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities() if device.type == 'cpu' else {}
    return any(capabilities.get(name) for name in ('avx512_bf16', 'amx_bf16'))


def autocast(precision: str, device: torch.device) -> AbstractContextManager[Any]:
    if precision == 'float32':
        return torch.autocast(device.type, enabled=False)
    if precision == 'bfloat16' or has_fast_bfloat16(device):
        return torch.autocast(device.type, torch.bfloat16)
    return nullcontext()  # an `AmpOptimWrapper` around the step still applies


def in_float64(values: Tensor) -> Tensor:
    """On the same device, or on the CPU where that is Apple's GPU, which has no float64."""
    return (values.cpu() if values.is_mps else values).double()
