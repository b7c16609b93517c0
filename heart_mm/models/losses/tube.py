"""The loss of STCAT and TubeDETR, for batches of clips of unequal length."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from heart_mm.errors import InputError
from heart_mm.models.features import GrounderOutput, Prediction
from heart_mm.registry import MODELS
from heart_mm.structures.boxes import iou_and_giou
from heart_mm.structures.targets import TubeTargets, count_together, span_mask

EPSILON = 1e-6
FIT_TEMPERATURE = 0.05  # in GIoU
STCAT_WEIGHTS = frozendict(
    l1=5.0,
    giou=3.0,
    boundary=10.0,
    actionness=2.0,
    time_attention=1.0,
    cell_attention=0.0,
)
# Of `HeadLoss`, which lies beside its model. Model files may name the terms of both.
HEAD_WEIGHTS = frozendict(
    cell_attention=1.0, box=1.5, second_look=2.0, actionness=2.0, sentence=0.5
)


@MODELS.register_module()
class TubeLoss(nn.Module):
    """Box, boundary, actionness and attention terms, summed over the decoder's layers.

    Box terms average over all the boxes of a step. The others are those of one clip,
    averaged over its kept clips, so padding changes nothing.

    Args:
        weights: changes to STCAT's VidSTG weights; 0 leaves a term out. 'cell_attention' is not
            one of STCAT's: it draws the box decoder's attention to the true box, which a model
            without detection pretraining needs in order to learn in reasonable time.
        sigma: the width of the start and end targets, in sampled frames.
        outside_weight: of the actionness term on frames outside the span.
    """

    def __init__(
        self,
        weights: Mapping[str, float] | None = None,
        sigma: float = 2.0,
        outside_weight: float = 0.3,
    ) -> None:
        super().__init__()
        if unknown := set(weights or ()) - set(STCAT_WEIGHTS):
            raise InputError(f'TubeLoss has no term {unknown.pop()!r}. Use {list(STCAT_WEIGHTS)}.')
        self.weights = {name: w for name, w in {**STCAT_WEIGHTS, **(weights or {})}.items() if w}
        self.sigma, self.outside_weight = sigma, outside_weight

    def forward(self, output: GrounderOutput, targets: TubeTargets) -> dict[str, Tensor]:
        terms = self.terms(output, targets)
        return {f'loss_{name}': w * terms[name].sum() for name, w in self.weights.items()}

    def terms(self, output: GrounderOutput, targets: TubeTargets) -> dict[str, Tensor]:
        """Unweighted terms, each (K,): one value for each layer."""
        prediction = output.prediction
        inside = span_mask(targets.spans, prediction.frame_mask.shape[1])
        box_weights = targets.box_weights * targets.kept[:, None]
        counts = count_together([targets]) if targets.counts is None else targets.counts
        boxes, clips = counts.clamp(min=EPSILON)

        found, fits = prediction.boxes, None
        if prediction.candidates is not None:
            # The chosen box may be another object's, which must not be dragged to this one.
            fits = -_giou_loss(prediction.candidates.detach(), targets.boxes[:, :, None])
            nearest = fits.argmax(dim=2)[..., None, None]
            found = prediction.candidates.take_along_dim(nearest, dim=2).squeeze(2)[None]
        per_box = {
            'l1': (found - targets.boxes).abs().sum(dim=3),
            'giou': _giou_loss(found, targets.boxes),
        }
        per_clip = {
            'boundary': self._boundary(prediction, targets.spans),
            'actionness': self._actionness(prediction, inside),
        }
        if 'cell_attention' in self.weights:
            per_box['cell_attention'] = _cell_attention(output, targets.boxes, fits)
        if 'time_attention' in self.weights:
            per_clip['time_attention'] = _time_attention(prediction, inside)
        return {
            **{name: (x * box_weights).sum(dim=(1, 2)) / boxes for name, x in per_box.items()},
            **{name: (x * targets.kept).sum(dim=1) / clips for name, x in per_clip.items()},
        }

    def _boundary(self, prediction: Prediction, spans: Tensor) -> Tensor:
        """(K, B): KL from the prediction to a Gaussian at each end, over the clip's length."""
        real = prediction.frame_mask[..., None]  # (B, T, 1)
        time = torch.arange(real.shape[1], device=real.device)[:, None]
        wanted = torch.exp(-((time - spans[:, None]) ** 2) / (2 * self.sigma**2)) + EPSILON
        wanted = wanted / (wanted * real).sum(dim=1, keepdim=True)
        predicted = prediction.boundary_logits.masked_fill(~real, -torch.inf).softmax(dim=2)
        divergence = predicted * ((predicted + EPSILON) / wanted).log()
        return divergence.sum(dim=(2, 3)) / real.sum(dim=(1, 2))

    def _actionness(self, prediction: Prediction, inside: Tensor) -> Tensor:
        logits, real = prediction.actionness_logits, prediction.frame_mask
        weights = torch.where(inside, 1.0, self.outside_weight) * real
        errors = nn.functional.binary_cross_entropy_with_logits(
            logits, inside.float().expand_as(logits), weights, reduction='none'
        )
        return errors.sum(dim=2) / real.sum(dim=1)


def _giou_loss(boxes: Tensor, true_boxes: Tensor) -> Tensor:
    return 1 - iou_and_giou(boxes, true_boxes)[1]


def _time_attention(prediction: Prediction, inside: Tensor) -> Tensor:
    """(K, B): flattens the attention of the frames outside the span."""
    assert prediction.time_attention is not None
    outside = prediction.frame_mask & ~inside
    # Dropout scales probabilities up, so they can pass 1.
    cost = -(1 - prediction.time_attention + EPSILON).clamp(min=EPSILON).log()
    pairs = outside[:, :, None] & prediction.frame_mask[:, None]
    return (cost * pairs).sum(dim=(2, 3)) / (outside.sum(dim=1) + EPSILON)


def _cell_attention(output: GrounderOutput, boxes: Tensor, fits: Tensor | None) -> Tensor:
    """(K, B, T): cross-entropy between the attention and a Gaussian at the box's centre.

    Where each cell has a box, the target is the cells whose (B, T, N) `fits` are best.
    """
    assert output.prediction.cell_attention is not None
    centres, real = output.frames.centres[:, None], output.frames.cell_mask[:, None]
    spread = (boxes[:, :, None, 2:] / 4).clamp(min=0.01)
    distances = ((centres - boxes[:, :, None, :2]) / spread).square().sum(dim=3)  # (B, T, N)
    logits = -distances / 2 if fits is None else fits / FIT_TEMPERATURE
    wanted = logits.masked_fill(~real, -torch.inf).softmax(dim=2)
    attention = output.prediction.cell_attention[..., : wanted.shape[2]]
    return -(wanted * (attention + EPSILON).log()).sum(dim=3)
