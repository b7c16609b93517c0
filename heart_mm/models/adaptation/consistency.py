"""A score for a model that needs no labels."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import box_convert

from heart_mm.models.adaptation.student_view import View
from heart_mm.models.features import Search
from heart_mm.models.grounders.base import Grounder
from heart_mm.structures import Tube
from heart_mm.structures.targets import TubeTargets, span_mask


@torch.no_grad()
def self_consistency(
    model: Grounder,
    clips: Sequence[Tensor],
    sentences: Sequence[str],
    negative_queries: Sequence[str | None],
    view: View,
) -> tuple[list[float], list[float]]:
    """Each sample's score, and the share of its clip that the answer covers.

    A right answer follows its object into another view, and changes with the sentence. The score is
    the vIoU of the first kind less that of the second, so one answer to everything earns nothing.
    The answers are those that a user would get.
    """
    pairs = zip(sentences, negative_queries, strict=True)
    found = _find(model, clips, [[own, other] if other else [own] for own, other in pairs])
    answers, misled = (_targets([tubes[i] for tubes in found], clips) for i in (0, -1))
    shown, moved = view(clips, answers, sentences)
    again = _targets([*x for x in _find(model, shown, [[x] for x in sentences])], clips)

    has_negative = torch.tensor([other is not None for other in negative_queries])
    scores = again.overlap(moved).cpu() - answers.overlap(misled).cpu() * has_negative
    lengths = answers.spans.new_tensor([len(clip) for clip in clips])
    return scores.tolist(), (answers.box_weights.sum(dim=1) / lengths).tolist()


def _find(model: Grounder, clips: Sequence[Tensor], asked: list[list[str]]) -> list[list[Tube]]:
    """By position in the clip, and as normalised coordinates."""
    pairs = zip(clips, asked, strict=True)
    return model.find_tubes([Search(x, np.arange(len(x)), (1, 1), own) for x, own in pairs])


def _targets(tubes: list[Tube], clips: Sequence[Tensor]) -> TubeTargets:
    tracks = (x.boxes_at(np.arange(len(clip))) for x, clip in zip(tubes, clips, strict=True))
    corners = pad_sequence([torch.from_numpy(x).float().nan_to_num() for x in tracks], True)
    spans = torch.tensor([tube.span for tube in tubes])
    boxes, inside = box_convert(corners, 'xyxy', 'cxcywh'), span_mask(spans, corners.shape[1])
    parts = spans, boxes, inside.float(), inside.any(dim=1)
    return TubeTargets(*(x.to(clips[0].device) for x in parts))
