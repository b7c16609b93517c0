from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from mmengine.dist import all_reduce
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import box_convert

from heart_mm.structures.boxes import iou_and_giou
from heart_mm.structures.data_sample import TubeDataSample


@dataclass
class TubeTargets:
    """True or pseudo tubes for a batch, on its sampled frames."""

    spans: Tensor  # (B, 2) first and last position in the clip
    boxes: Tensor  # (B, T, 4) cx, cy, w, h as normalised coordinates
    box_weights: Tensor  # (B, T), 0 outside the span and on hidden frames
    kept: Tensor  # (B,), false for a clip that adds nothing to the loss
    counts: Tensor | None = None  # (2,) what losses divide by: see `count_together`

    @classmethod
    def from_samples(cls, samples: Sequence[TubeDataSample], device: torch.device) -> Self:
        labels = [sample.gt_instances for sample in samples]
        spans = torch.stack([label.in_span.nonzero()[[0, -1], 0] for label in labels])
        boxes = pad_sequence([label.bboxes for label in labels], batch_first=True)
        weights = pad_sequence([label.visible.float() for label in labels], batch_first=True)
        kept = torch.ones(len(samples), dtype=torch.bool)
        return cls(*(part.to(device, non_blocking=True) for part in (spans, boxes, weights, kept)))

    def shares(self, frame_mask: Tensor) -> Tensor:
        """(B,): how much of its clip each span covers."""
        return (self.spans[:, 1] - self.spans[:, 0] + 1) / frame_mask.sum(dim=1)

    def hulls(self) -> Tensor:
        """(B, 4): x1, y1, x2, y2 around each tube, within the picture. With no box, all of it."""
        corners = box_convert(self.boxes, 'cxcywh', 'xyxy').clamp(0, 1)
        has_box = self.box_weights[..., None] > 0
        counts = has_box | ~has_box.any(dim=1, keepdim=True)
        low, high = (
            (corners[..., :2] * has_box).where(counts, 1),
            corners[..., 2:].where(has_box, 1),
        )
        return torch.cat([low.amin(dim=1), high.where(counts, 0).amax(dim=1)], dim=1)

    def overlap(self, other: Self) -> Tensor:
        """(B,) vIoU with other tubes on the same frames."""
        ious, _ = iou_and_giou(self.boxes, other.boxes)
        here, there = (span_mask(x.spans, ious.shape[1]) for x in (self, other))
        return (ious * (here & there)).sum(dim=1) / (here | there).sum(dim=1)


def count_together(batches: Sequence[TubeTargets]) -> Tensor:
    """The boxes and the kept clips of a mean batch, over these and those of the other processes.

    Losses that divide by them average to the loss of one batch of all the clips.
    """
    own = [torch.stack([(x.box_weights * x.kept[:, None]).sum(), x.kept.sum()]) for x in batches]
    counts = torch.stack(own).mean(dim=0)
    all_reduce(counts, 'mean')
    return counts


def span_mask(spans: Tensor, length: int) -> Tensor:
    """(B, 2) spans to a (B, length) mask."""
    time = torch.arange(length, device=spans.device)
    return (time >= spans[:, :1]) & (time <= spans[:, 1:])
