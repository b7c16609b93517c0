"""From each frame's scored boxes to one track, and to the frames on which it is present.

A track enters, takes one candidate on each frame, and leaves. Its weight adds up the candidates'
scores, how well each overlaps the next, and what entering and leaving cost.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import box_area, box_iou, nms

from heart_mm.registry import MODELS

SAME_OBJECT_IOU = 0.7
MAX_GAIN = 0.5  # of one frame over the usual, so that no single frame decides the span
Carry = Callable[[Tensor, int, int], Tensor]  # (K, 4) boxes of one frame, moved to its neighbour


class Track(NamedTuple):
    cells: Tensor  # (T,) the cell whose box it takes on each frame, present or not
    presence: Tensor  # (T,) logits, above 0 on the frames that should be in the span


@MODELS.register_module()
@dataclass
class Linker:
    """Scores and costs are in the detector's logits.

    Args:
        candidates: the boxes that a frame offers.
        jump_cost: of a step to a box that does not overlap the last.
        centre_pull: the cost of a box in a corner of the picture. Cameras follow their subject.
        absent_margin: a frame without the object scores this far below one with it.
        clear_lead: a frame with the object scores as the clip's median frame does, or this far
            below its best frame if that is higher. A smaller lead may be a mere close-up.
        vanish_cost: of entering or leaving in mid-picture. It falls as the box crosses the edge.
        temperature: how much tracks other than the best count towards presence.
        threshold: the probability of presence above which a frame is in the span. It is low
            because a span that is too long costs less than a wrong one.
    """

    candidates: int = 12
    jump_cost: float = 1.0
    centre_pull: float = 0.75
    absent_margin: float = 0.6
    clear_lead: float = 2.5
    vanish_cost: float = 6.0
    temperature: float = 0.7
    threshold: float = 0.1

    def __call__(self, corners: Tensor, logits: Tensor, carry: Carry | None = None) -> Track:
        """From a clip's (T, N, 4) boxes and (T, N) logits. Without `carry`, boxes stand still."""
        corners, carry = corners.detach(), carry or (lambda boxes, *_: boxes)
        off_centre = corners[..., :2] + corners[..., 2:] - 1  # from -1 to 1
        logits = logits - self.centre_pull * off_centre.square().mean(dim=2)
        cells = torch.stack([self._distinct(*frame) for frame in zip(corners, logits, strict=True)])
        boxes, scores = corners.take_along_dim(cells[..., None], 1), logits.take_along_dim(cells, 1)

        steps, entering, leaving = self._moves(boxes, carry)

        # The boxes are those of the best track that never leaves.
        only_first = torch.full_like(scores, -torch.inf).index_fill(0, cells.new_zeros(1), 0)
        best, _ = sum_tracks(scores.detach(), steps, only_first, only_first.flip(0), torch.amax)

        bests = scores.amax(dim=1)
        usual = bests.quantile(0.5).maximum(bests.max() - self.clear_lead)
        weights = (
            (scores - usual).clamp(max=MAX_GAIN) + self.absent_margin,
            steps,
            entering,
            leaving,
        )
        through, total = sum_tracks(*(x / self.temperature for x in weights), torch.logsumexp)
        present = (through.logsumexp(dim=1) - total).exp()
        presence = present.logit(eps=0.01) - math.log(self.threshold / (1 - self.threshold))
        return Track(cells.take_along_dim(best.argmax(dim=1, keepdim=True), 1)[:, 0], presence)

    def _distinct(self, corners: Tensor, logits: Tensor) -> Tensor:
        """The cells of the best boxes of different objects, the last repeated if they are few."""
        kept = nms(corners, logits.detach(), SAME_OBJECT_IOU)
        return kept[torch.arange(self.candidates, device=kept.device).clamp(max=len(kept) - 1)]

    def _moves(self, boxes: Tensor, carry: Carry) -> tuple[Tensor, Tensor, Tensor]:
        """The weights of (T - 1, K, K) steps, and of (T, K) entering and leaving."""
        steps = boxes.new_zeros(len(boxes) - 1, self.candidates, self.candidates)
        entering, leaving = boxes.new_zeros(2, *boxes.shape[:2])  # free at the clip's ends
        for t in range(len(steps)):
            ahead, behind = carry(boxes[t], t, t + 1), carry(boxes[t + 1], t + 1, t)
            overlap = (box_iou(ahead, boxes[t + 1]) + box_iou(boxes[t], behind)).nan_to_num() / 2
            steps[t] = -self.jump_cost * (1 - (10 * overlap).log1p() / math.log1p(10))
            leaving[t] = -self.vanish_cost * _share_in_picture(ahead) ** 2
            entering[t + 1] = -self.vanish_cost * _share_in_picture(behind) ** 2
        return steps, entering, leaving


def sum_tracks(
    scores: Tensor, steps: Tensor, entering: Tensor, leaving: Tensor, reduce: Callable[..., Tensor]
) -> tuple[Tensor, Tensor]:
    """The weights of the tracks through each (T, K) candidate, reduced; and those of all tracks.

    With `amax` this is Viterbi's algorithm, and with `logsumexp` the forward-backward one.
    """

    def arriving(scores: Tensor, steps: Tensor, gates: Tensor) -> Tensor:
        totals = [gates[0]]
        for score, step, gate in zip(scores, steps, gates[1:], strict=False):
            totals.append(reduce(torch.cat([(totals[-1] + score)[:, None] + step, gate[None]]), 0))
        return torch.stack(totals)

    reached = arriving(scores, steps, entering) + scores
    rest = arriving(scores.flip(0), steps.flip(0).mT, leaving.flip(0)).flip(0)
    return reached + rest, reduce(reached + leaving, (0, 1))


def _share_in_picture(corners: Tensor) -> Tensor:
    return box_area(corners.clamp(0, 1)) / box_area(corners).clamp(min=1e-9)
