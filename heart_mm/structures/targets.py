from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from heart_mm.structures.data_sample import TubeDataSample


@dataclass
class TubeTargets:
    """True or pseudo tubes for a batch, on its sampled frames."""

    spans: Tensor  # (B, 2) first and last position in the clip
    boxes: Tensor  # (B, T, 4) cx, cy, w, h as shares of the frame
    box_weights: Tensor  # (B, T), 0 outside the span and on hidden frames
    kept: Tensor  # (B,), false for a clip that adds nothing to the loss

    @classmethod
    def from_samples(cls, samples: Sequence[TubeDataSample], device: torch.device) -> Self:
        labels = [sample.gt_instances for sample in samples]
        spans = torch.stack([label.in_span.nonzero()[[0, -1], 0] for label in labels])
        boxes = pad_sequence([label.bboxes for label in labels], batch_first=True)
        weights = pad_sequence([label.visible.float() for label in labels], batch_first=True)
        kept = torch.ones(len(samples), dtype=torch.bool)
        return cls(*(part.to(device, non_blocking=True) for part in (spans, boxes, weights, kept)))


def span_mask(spans: Tensor, length: int) -> Tensor:
    """(B, 2) spans to a (B, length) mask."""
    time = torch.arange(length, device=spans.device)
    return (time >= spans[:, :1]) & (time <= spans[:, 1:])
