"""Corners of boxes, in NumPy arrays or in tensors alike."""

from typing import Any

from array_api_compat import array_namespace

type Array = Any  # of any library that the array API standard covers


def area(corners: Array) -> Array:
    return (corners[..., 2] - corners[..., 0]) * (corners[..., 3] - corners[..., 1])


def shared_area(first: Array, second: Array) -> Array:
    """(..., N, M) from (..., N, 4) and (..., M, 4)."""
    xp = array_namespace(first)
    # Each corner apart and contiguous, as an innermost axis of 4 would not vectorise.
    a = [(first[..., side] + 0)[..., :, None] for side in range(4)]
    b = [(second[..., side] + 0)[..., None, :] for side in range(4)]
    width, height = (xp.minimum(a[i + 2], b[i + 2]) - xp.maximum(a[i], b[i]) for i in (0, 1))
    return width.clip(min=0) * height.clip(min=0)


def pairwise_iou(first: Array, second: Array) -> Array:
    """(..., N, M). It is 0 between two empty boxes."""
    shared = shared_area(first, second)
    union = area(first)[..., :, None] + area(second)[..., None, :] - shared
    return shared / union.clip(min=1e-12)
