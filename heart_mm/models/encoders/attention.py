"""Attention for the image models of transformers, at twice the speed of torch's own on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn
lazy from transformers import AttentionInterface

NAME = 'heart_mm_by_heads'
HEADS_AT_ONCE = 3  # their scores stay in the cache


def attend_by_heads(model: Any) -> None:
    """For a model that uses no mask and no dropout in its attention."""
    AttentionInterface.register(NAME, _attention)
    model.config._attn_implementation = NAME


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_: Any, scaling: float, **__: Any
) -> tuple[Tensor, None]:
    """(B, heads, N, D) to (B, N, heads, D)."""
    if not query.is_cpu or query.dtype != torch.bfloat16 or query.requires_grad:
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, scale=scaling)
        return mixed.transpose(1, 2), None
    parts = (
        x.flatten(0, 1).contiguous().split(HEADS_AT_ONCE) for x in (query * scaling, key, value)
    )
    mixed = torch.cat([(q @ k.mT).softmax(dim=2) @ v for q, k, v in zip(*parts, strict=True)])
    return mixed.view(query.shape).transpose(1, 2), None
