"""Overlaps of (..., 4) boxes given as cx, cy, w, h, pair by pair.

torchvision's own select by a mask, which makes the host wait for the device.
"""

from torch import Tensor
from torchvision.ops import box_convert

EPSILON = 1e-7


def iou_and_giou(boxes: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    own, other = (box_convert(x, 'cxcywh', 'xyxy') for x in (boxes, others))
    inner = own[..., 2:].minimum(other[..., 2:]) - own[..., :2].maximum(other[..., :2])
    outer = own[..., 2:].maximum(other[..., 2:]) - own[..., :2].minimum(other[..., :2])
    shared, hull = _area(inner.clamp(min=0)), _area(outer)
    union = _area(boxes[..., 2:]) + _area(others[..., 2:]) - shared
    iou = shared / (union + EPSILON)
    return iou, iou - (hull - union) / (hull + EPSILON)


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]  # the backward pass of `prod` would wait too
