"""From each frame's scored boxes to one track, and to the frames on which its object is in view."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision.ops import box_area, box_iou, nms

from heart_mm.registry import MODELS

DUPLICATE_IOU = 0.7  # two boxes of one frame that overlap more are one candidate
SAME_IOU = 0.25  # two boxes of neighbouring frames that overlap more are one object
GONE_SHARE = 0.55  # a box with less of itself in the picture has left it
BEST_FRAMES = 3  # at most; more would dilute an object that a long clip shows briefly
SURE = 3.0  # the largest logit of presence or absence

Propagate = Callable[
    [Tensor, int, int], Tensor
]  # (K, 4) boxes of one frame, moved to its neighbour


class Track(NamedTuple):
    cells: Tensor  # (T,) the cell whose box it takes on each frame, present or not
    presence: Tensor  # (T,) logits of the object being in view


@MODELS.register_module()
@dataclass
class Linker:
    """Finds the track with the best sum of scores and overlaps. Costs are in the detector's logits.

    Its object is absent after it is seen to leave the picture, before it is seen to enter, and
    where nothing like it is detected. In any doubt it is present, since a span that is too long
    costs less than a wrong one.

    Args:
        candidates: the boxes that a frame offers.
        jump_cost: of a step to a box that does not overlap the last.
        centre_pull: the cost of a box in a corner of the picture. Cameras follow their subject.
        absent_drop: how far below the track's best frames one without the object scores.
    """

    candidates: int = 12
    jump_cost: float = 1.0
    centre_pull: float = 0.75
    absent_drop: float = 4.0

    def __call__(
        self,
        corners: Tensor,
        logits: Tensor,
        similarity: Tensor,
        propagate: Propagate | None = None,
    ) -> Track:
        """From a clip's (T, N, 4) boxes and `Matcher`'s two (T, N) logits.

        Without `carry`, boxes are taken to stand still between frames.
        """
        corners, propagate = corners.detach(), propagate or (lambda boxes, *_: boxes)
        off_centre = corners[..., :2] + corners[..., 2:] - 1  # from -1 to 1
        pull = self.centre_pull * off_centre.square().mean(dim=2)
        pulled = logits.detach() - pull
        cells = torch.stack([self._distinct(*frame) for frame in zip(corners, pulled, strict=True)])
        boxes = corners.take_along_dim(cells[..., None], 1)  # (T, K, 4)

        ahead = [propagate(boxes[t], t, t + 1) for t in range(len(boxes) - 1)]
        behind = [propagate(boxes[t + 1], t + 1, t) for t in range(len(boxes) - 1)]
        overlaps = [
            (box_iou(forward, boxes[t + 1]) + box_iou(boxes[t], back)).nan_to_num() / 2
            for t, (forward, back) in enumerate(zip(ahead, behind, strict=True))
        ]
        steps = [self.jump_cost * ((10 * iou).log1p() / math.log1p(10) - 1) for iou in overlaps]
        path = best_path(pulled.take_along_dim(cells, 1), steps)
        times = torch.arange(len(path), device=cells.device)
        chosen = times, cells[times, path]

        scores = logits[chosen]
        best = scores.topk(min(max(1, len(path) // 4), BEST_FRAMES)).values.mean()
        level = scores - best + self.absent_drop
        first, last = _between_edges(path, (similarity - pull)[chosen], overlaps, ahead, behind)
        presence = torch.where((times >= first) & (times <= last), level, -SURE)
        return Track(chosen[1], presence.clamp(-SURE, SURE))

    def _distinct(self, corners: Tensor, logits: Tensor) -> Tensor:
        """The cells of the best boxes of different objects, the last repeated if they are few."""
        kept = nms(corners, logits, DUPLICATE_IOU)
        return kept[torch.arange(self.candidates, device=kept.device).clamp(max=len(kept) - 1)]


def best_path(scores: Tensor, steps: list[Tensor]) -> list[int]:
    """Viterbi's algorithm over (T, K) scores and the T - 1 (K, K) weights between them."""
    totals, came_from = scores[0], []
    for score, step in zip(scores[1:], steps, strict=True):
        best, previous = (totals[:, None] + step).max(dim=0)
        totals = best + score
        came_from.append(previous)
    path = [int(totals.argmax())]
    for previous in reversed(came_from):
        path.append(int(previous[path[-1]]))
    return path[::-1]


def _between_edges(
    path: list[int],
    similarity: Tensor,
    overlaps: list[Tensor],
    ahead: list[Tensor],
    behind: list[Tensor],
) -> tuple[int, int]:
    """The frames on which the object of the path's likeliest stretch enters and leaves the picture.

    Among look-alikes the path goes on to another, so it is the object that is followed.
    """
    smooth = nn.functional.avg_pool1d(similarity[None], 3, 1, 1, count_include_pad=False)
    at = int(smooth.argmax())
    last = at + _steps_to_edge(path[at:], overlaps[at:], ahead[at:])
    reversed_overlaps = [iou.T for iou in overlaps[:at][::-1]]
    first = at - _steps_to_edge(path[at::-1], reversed_overlaps, behind[:at][::-1])

    others = torch.cat([similarity[:first], similarity[last + 1 :]])
    if len(others) and others.mean() > similarity[first : last + 1].mean():
        return 0, len(path) - 1
    return first, last


def _steps_to_edge(path: list[int], overlaps: list[Tensor], carried: list[Tensor]) -> int:
    """How many steps the path's first object stays in the picture: all, unless it is seen to go."""
    own = path[0]
    for step, (iou, boxes) in enumerate(zip(overlaps, carried, strict=True)):
        if iou[own].max() <= SAME_IOU:
            box = boxes[own, None]
            is_gone = box_area(box.clamp(0, 1)) < GONE_SHARE * box_area(box)
            return step if is_gone else len(overlaps)
        own = path[step + 1] if iou[own, path[step + 1]] > SAME_IOU else int(iou[own].argmax())
    return len(overlaps)
