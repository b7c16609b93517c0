from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from heart_mm.errors import InputError
from heart_mm.models.features import GrounderOutput
from heart_mm.models.grounders.feature_head.features import HeadPrediction, HeatMaps
from heart_mm.models.grounders.feature_head.second_look import Crops, crops_of
from heart_mm.models.losses.tube import HEAD_WEIGHTS
from heart_mm.registry import MODELS
from heart_mm.structures.boxes import iou_and_giou
from heart_mm.structures.cells import GREY_SIDE
from heart_mm.structures.targets import TubeTargets, count_together, span_mask
lazy from heart_mm.models.grounders.feature_head.model import FeatureHead

SMOOTHING = 0.03
BOX_CELLS = 6  # the nearest to a box's centre, which learn it
LOOKED_FRAMES, LOOKS_AT_A_FRAME = 4, 3  # of each clip
OTHER_SENTENCE = 0.75  # a cosine below which one clip's sentence is taken to be false of another


@MODELS.register_module()
class HeadLoss(nn.Module):
    """The loss of `FeatureHead`.

    The terms `second_look` and `sentence` draw crops and other clips' sentences at random, and are
    there only in training.

    Args:
        weights: changes to each term's weight; 0 leaves it out.
    """

    def __init__(self, weights: Mapping[str, float] | None = None) -> None:
        super().__init__()
        if unknown := set(weights or ()) - set(HEAD_WEIGHTS):
            raise InputError(f'HeadLoss has no term {unknown.pop()!r}. Use {list(HEAD_WEIGHTS)}.')
        self.weights = {name: w for name, w in {**HEAD_WEIGHTS, **(weights or {})}.items() if w}

    def forward(
        self, model: FeatureHead, output: GrounderOutput, targets: TubeTargets
    ) -> dict[str, Tensor]:
        fused, prediction = output.fused, output.prediction
        assert isinstance(fused, HeatMaps)
        assert isinstance(prediction, HeadPrediction)
        counts = count_together([targets]) if targets.counts is None else targets.counts
        boxes, clips = counts.clamp(min=1e-6)
        real = prediction.frame_mask
        by_box = targets.box_weights * targets.kept[:, None] / boxes  # (B, T)
        by_frame = real / real.sum(dim=1, keepdim=True) * targets.kept[:, None] / clips

        wanted = _centre_maps(fused, targets.boxes)
        shares, cells = wanted.topk(min(BOX_CELLS, wanted.shape[2]), dim=2)
        errors = box_error(model.boxes_at(fused, cells), targets.boxes[:, :, None])
        logits = prediction.member_logits
        inside = span_mask(targets.spans, real.shape[1]).float()[:, None].expand_as(logits)
        timing = _cross_entropy(logits, inside).mean(dim=1)
        terms = {
            'cell_attention': -(wanted * fused.heat.log_softmax(dim=2)).sum(dim=2) * by_box,
            'box': (errors * shares).sum(dim=2) / shares.sum(dim=2) * by_box,
            'actionness': timing * by_frame,
        }
        if self.training:
            with model.autocast():
                terms['second_look'] = _second_look(model, fused, targets.boxes, by_box)
                terms['sentence'] = _sentence(model, output, by_box, by_frame)
        return {f'loss_{x}': w * terms[x].sum() for x, w in self.weights.items() if x in terms}


def box_error(boxes: Tensor, true_boxes: Tensor) -> Tensor:
    """1 - IoU, and the errors of place and size as shares of the true size."""
    sizes = true_boxes[..., 2:].clamp(min=1e-3)
    place = ((boxes[..., :2] - true_boxes[..., :2]) / sizes).abs().clamp(max=3)
    size = (boxes[..., 2:] / sizes).log().abs()
    return 1 - iou_and_giou(boxes, true_boxes)[0] + (place + size).sum(dim=-1) / 2


def _cross_entropy(logits: Tensor, wanted: Tensor | float) -> Tensor:
    """Smoothed, or logits would grow without end where every span is the whole clip."""
    return softplus(logits) - logits * (SMOOTHING + (1 - 2 * SMOOTHING) * wanted)


def _centre_maps(fused: HeatMaps, boxes: Tensor) -> Tensor:
    """(B, T, N): a Gaussian at each box's centre."""
    frames = fused.frames
    spread = (boxes[:, :, None, 2:] / 6).maximum(0.4 / frames.grids[:, None, None])
    distances = ((frames.centres[:, None] - boxes[:, :, None, :2]) / spread).square().sum(dim=3)
    return (-distances / 2).masked_fill(~frames.cell_mask[:, None], -torch.inf).softmax(dim=2)


def _second_look(model: FeatureHead, fused: HeatMaps, boxes: Tensor, weights: Tensor) -> Tensor:
    """(B,): it must bring back true boxes that have been moved as far as cells err."""
    frames = fused.frames
    times = torch.multinomial(weights + 1e-12 * frames.layout.mask, LOOKED_FRAMES, replacement=True)
    true = boxes.take_along_dim(times[..., None], dim=1)[:, :, None]
    true = true.expand(-1, -1, LOOKS_AT_A_FRAME, -1)
    sizes, pixel = true[..., 2:].clamp(min=0.01), 1 / (GREY_SIDE * frames.grids[:, None, None])
    shift = torch.randn_like(sizes) * torch.rand_like(sizes[..., :1]) * (0.2 * sizes + 5 * pixel)
    growth = 0.15 * torch.randn_like(sizes) + 0.2 * torch.randn_like(sizes[..., :1])
    moved = torch.cat([true[..., :2] + shift, sizes * growth.exp()], dim=3)
    each = (crops_of(clip[t], x) for clip, t, x in zip(frames.clips, times, moved, strict=True))
    crops = Crops(*map(torch.cat, zip(*each, strict=True)))
    sentences = fused.sentences.repeat_interleave(LOOKED_FRAMES * LOOKS_AT_A_FRAME, dim=0)
    found = model.second_look(crops, sentences).view_as(moved)
    return box_error(found, true).mean(dim=(1, 2)) * weights.sum(dim=1)


def _sentence(
    model: FeatureHead, output: GrounderOutput, by_box: Tensor, by_frame: Tensor
) -> Tensor:
    """(B, T): a clip must match its sentence and not another, and be warmer than another clip."""
    fused = output.fused
    assert isinstance(fused, HeatMaps)
    differs = model.likeness(output.sentences) < OTHER_SENTENCE
    has_other = differs.any(dim=1, keepdim=True)
    others = (differs * torch.rand(differs.shape, device=differs.device)).argmax(dim=1)
    misled = model.fuse(fused.frames, output.text._replace(values=output.text.values[others]))
    match = _cross_entropy(fused.match, 1) + _cross_entropy(misled.match, 0) * has_other

    own, rival = (x.heat.logsumexp(dim=2) for x in (fused, misled))
    usual = (own * by_box).sum(dim=1) / by_box.sum(dim=1).clamp(min=1e-12)  # in the span
    is_rival = has_other & by_box.any(dim=1)[others, None]
    return (match / 2 + softplus(rival - usual[others, None]) * is_rival) * by_frame
