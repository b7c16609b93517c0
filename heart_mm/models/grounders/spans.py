"""From start and end logits to spans, and from spans to tubes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_convert

from heart_mm.models.features import Prediction
from heart_mm.structures import Tube
from heart_mm.structures.targets import TubeTargets, span_mask


def span_scores(boundary_logits: Tensor, frame_mask: Tensor) -> Tensor:
    """(B, T, T): log P(start = s) + log P(end = e) for real s < e, and -inf elsewhere."""
    logits = boundary_logits.masked_fill(~frame_mask[..., None], -torch.inf)
    start, end = logits.log_softmax(dim=1).unbind(dim=2)
    scores = start[:, :, None] + end[:, None, :]
    return scores.masked_fill(torch.ones_like(scores[0], dtype=torch.bool).tril(), -torch.inf)


def best_span(scores: Tensor) -> tuple[Tensor, Tensor]:
    """The (B, 2) best pairs, and whether each clip had a candidate. Without one it is (0, 0)."""
    best, index = scores.flatten(1).max(dim=1)
    length = scores.shape[2]
    return torch.stack([index // length, index % length], dim=1), best > -torch.inf


def actionness_of_boundaries(boundary_logits: Tensor, frame_mask: Tensor) -> Tensor:
    """(..., B, T): the logit of P(start <= t) x P(end >= t), for a model with no such head."""
    logits = boundary_logits.masked_fill(~frame_mask[..., None], -torch.inf)
    start, end = logits.softmax(dim=-2).unbind(dim=-1)
    return (start.cumsum(dim=-1) * (1 - end.cumsum(dim=-1) + end)).logit(eps=1e-4)


def boundaries_of_actionness(actionness_logits: Tensor) -> Tensor:
    """(..., T, 2): start and end logits whose best span is the one with most actionness logit."""
    totals = actionness_logits.cumsum(dim=-1)
    return torch.stack([actionness_logits - totals, totals], dim=-1)


def read_targets(prediction: Prediction) -> TubeTargets:
    """The model's answers as they stand, on its sampled frames."""
    real = prediction.frame_mask
    spans, _ = best_span(span_scores(prediction.boundary_logits[-1], real))
    inside = span_mask(spans, real.shape[1])
    return TubeTargets(spans, prediction.boxes[-1], inside.float(), real[:, 0])


def read_tubes(
    prediction: Prediction,
    frame_ids: Sequence[np.ndarray],
    shapes: Sequence[tuple[int, int]],
    corner_range: tuple[float, float] = (0.0, 1.0),
) -> list[Tube]:
    """Tubes in the videos' own frames and pixels, with a box on every sampled frame.

    The score is the mean actionness over the span.
    """
    answers = read_targets(prediction)
    spans, inside = answers.spans, answers.box_weights
    scores = (prediction.actionness_logits[-1].sigmoid() * inside).sum(dim=1) / inside.sum(dim=1)
    corners = box_convert(prediction.boxes[-1], 'cxcywh', 'xyxy').clamp(*corner_range).cpu().numpy()
    clips = zip(spans.tolist(), scores.tolist(), corners, frame_ids, shapes, strict=True)
    return [
        Tube((int(ids[start]), int(ids[end])), ids, boxes[: len(ids)] * (w, h, w, h), score)
        for (start, end), score, boxes, ids, (h, w) in clips
    ]


def pool_tubes(tubes: Sequence[Tube]) -> Tube:
    """One tube from passes over different frames: all their boxes, and the hull of their spans."""
    frames = np.concatenate([tube.frames for tube in tubes])
    order = frames.argsort()
    return Tube(
        span=(min(tube.span[0] for tube in tubes), max(tube.span[1] for tube in tubes)),
        frames=frames[order],
        boxes=np.concatenate([tube.boxes for tube in tubes])[order],
        score=sum(tube.score or 0.0 for tube in tubes) / len(tubes),
    )
