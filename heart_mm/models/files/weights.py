"""Comparing a model's weights with a file's."""

import hashlib
from collections.abc import Mapping

import torch
from torch import Tensor

from heart_mm.errors import InputError

Weights = dict[str, Tensor]
DTYPES = {
    torch.float64,
    torch.float32,
    torch.float16,
    torch.bfloat16,
    torch.int64,
    torch.int32,
    torch.uint8,
    torch.bool,
}
OPTIONAL = {'box_side', 'longest_clip'}  # only files of 0.5.0 have the first, and imports lack both


def mismatched_keys(own: Mapping[str, Tensor], given: Mapping[str, Tensor]) -> list[str]:
    """The keys that are missing, extra or of another shape."""
    reshaped = {key for key in own.keys() & given.keys() if own[key].shape != given[key].shape}
    return sorted(((own.keys() ^ given.keys()) - OPTIONAL) | reshaped)


def check_state_dict(own: Mapping[str, Tensor], given: Mapping[str, Tensor], name: str) -> None:
    if wrong := mismatched_keys(own, given):
        raise InputError(
            f'{name} does not fit this model: {len(wrong)} weights are missing, extra or of '
            f'another shape, such as {wrong[0]}. Use the config that it was trained with.'
        )


def is_weights(value: object) -> bool:
    pairs = value.items() if isinstance(value, dict) else [(None, None)]
    return all(isinstance(key, str) and isinstance(x, Tensor) for key, x in pairs)


def require_finite(weights: Weights, name: object) -> Weights:
    for key, x in weights.items():
        is_plain = x.dtype in DTYPES
        if not is_plain or (
            x.numel() and x.is_floating_point() and not torch.stack(x.aminmax()).isfinite().all()
        ):
            raise InputError(
                f'{name}: the weight {key} holds values that are not finite numbers. '
                'Use an earlier checkpoint, or another copy of the file.'
            )
    return weights


def digest_of(weights: Weights) -> str:
    digest = hashlib.sha256()
    for key in sorted(weights):
        digest.update(weights[key].cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def evaluated_weights(state_dict: dict[str, Tensor]) -> dict[str, Tensor]:
    """The base model that answers, from the weights of a `VTRDetector` or of a base model."""
    if 'teacher_is_current' not in state_dict:
        return state_dict
    return weights_below('teacher.' if state_dict['teacher_is_current'] else 'student.', state_dict)


def weights_below(prefix: str, state_dict: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): v for key, v in state_dict.items() if key.startswith(prefix)}
