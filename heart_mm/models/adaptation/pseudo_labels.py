"""Pseudo label refinement: Eq. 10 to 13 of HEART, for a whole batch at once.

Every (B, T, T) tensor here holds one value for each span, indexed by its start and its end.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from heart_mm.models.features import Prediction
from heart_mm.models.grounders.base import Grounder
from heart_mm.models.grounders.spans import best_span, span_scores
from heart_mm.models.precision import in_float64
from heart_mm.registry import MODELS
from heart_mm.structures.targets import TubeTargets, span_mask


@MODELS.register_module()
@dataclass
class PseudoLabelRefiner:
    """Turns a teacher's prediction into pseudo tubes.

    Args:
        tau: a sample is kept if the mean actionness over its span exceeds this. None keeps all.
        second_span: extend to the best other span whose tIoU with the first is below `tau_iou`
            and whose mean actionness exceeds `tau_act`.
        contrast_span: extend to the span around the peak of actionness that stands out most.
        weigh_frames: weigh each frame's box by its actionness, scaled to a mean of 1.
    """

    tau: float | None = 0.6
    second_span: bool = True
    tau_iou: float = 0.5
    tau_act: float = 0.9
    contrast_span: bool = True
    weigh_frames: bool = True

    def label(
        self,
        teacher: Grounder,
        clips: Sequence[Tensor],
        sentences: Sequence[str],
        source: TubeTargets | None = None,
    ) -> TubeTargets:
        return self(teacher.run(clips, sentences).prediction)

    def __call__(self, prediction: Prediction) -> TubeTargets:
        real = prediction.frame_mask
        actionness = prediction.actionness_logits[-1].sigmoid() * real
        exact = in_float64(actionness)  # differences of float32 sums would break ties at random
        scores = span_scores(prediction.boundary_logits[-1], real)
        chosen = self._choose_spans(exact, real.to(exact.device), scores.to(exact.device))
        spans, kept = (x.to(real.device) for x in chosen)

        inside = span_mask(spans, real.shape[1])
        weights = inside.float()
        if self.weigh_frames:
            weights = weights * actionness.clamp(min=1e-12)
            weights = weights * inside.sum(dim=1, keepdim=True) / weights.sum(dim=1, keepdim=True)
        return TubeTargets(spans, prediction.boxes[-1], weights, kept)

    def _choose_spans(
        self, actionness: Tensor, real: Tensor, scores: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The (B, 2) refined spans, and whether each is kept."""
        sums, lengths = _span_sums(actionness)
        means = sums / lengths.clamp(min=1)
        spans = first = best_span(scores)[0]
        confidence = means[torch.arange(len(first), device=real.device), first[:, 0], first[:, 1]]
        if self.second_span:
            allowed = (_span_ious(first, lengths) < self.tau_iou) & (means > self.tau_act)
            spans = _extend(spans, *best_span(scores.masked_fill(~allowed, -torch.inf)))
        if self.contrast_span:
            spans = _extend(spans, *best_span(_contrasts(actionness, real, sums, lengths)))
        return spans, confidence > (-1 if self.tau is None else self.tau)


def _span_sums(actionness: Tensor) -> tuple[Tensor, Tensor]:
    """Each span's total actionness, and its (T, T) length, which is below 1 if it is no span."""
    totals = actionness.cumsum(dim=1)
    time = torch.arange(totals.shape[1], device=totals.device, dtype=totals.dtype)
    return totals[:, None, :] - (totals - actionness)[:, :, None], time - time[:, None] + 1


def _span_ious(spans: Tensor, lengths: Tensor) -> Tensor:
    """The tIoU of every span with its clip's entry of `spans`."""
    time = torch.arange(len(lengths), device=spans.device)
    start, end = spans[:, 0, None, None], spans[:, 1, None, None]
    shared = (torch.minimum(time, end) - torch.maximum(time[:, None], start) + 1).clamp(min=0)
    return shared / (lengths + (end - start + 1) - shared)


def _contrasts(actionness: Tensor, real: Tensor, sums: Tensor, lengths: Tensor) -> Tensor:
    """Mean actionness inside minus outside, for spans around the peak; -inf for the rest."""
    time = torch.arange(real.shape[1], device=real.device)
    frames = real.sum(dim=1, keepdim=True)
    is_highest = (actionness == actionness.amax(dim=1, keepdim=True)) & real
    off_centre = (time - (frames - 1) / 2).abs()
    peak = off_centre.masked_fill(~is_highest, torch.inf).argmin(dim=1)[:, None, None]

    outside = frames[..., None] - lengths
    total = actionness.sum(dim=1)[:, None, None]
    contrast = sums / lengths - (total - sums) / outside
    allowed = (time[:, None] <= peak) & (time >= peak) & real[:, None] & (outside > 0)
    return contrast.masked_fill(~allowed, -torch.inf)


def _extend(spans: Tensor, others: Tensor, found: Tensor) -> Tensor:
    starts, ends = torch.stack([spans, others]).unbind(dim=2)
    hulls = torch.stack([starts.amin(dim=0), ends.amax(dim=0)], dim=1)
    return torch.where(found[:, None], hulls, spans)
