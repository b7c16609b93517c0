"""From each frame's scored boxes to one track, and to the frames on which its object is in view."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from heart_mm.structures.arrays import Array, area, pairwise_iou

SAME_IOU = 0.25  # two boxes of neighbouring frames that overlap more are one object
GONE_SHARE = 0.55  # a box with less of itself in the picture has left it
BEST_FRAMES = 3  # at most; more would dilute an object that a long clip shows briefly
SURE = 3.0  # the largest logit of presence or absence


class Track(NamedTuple):
    choices: np.ndarray  # (B, T) the box that it takes on each frame, present or not
    in_picture: np.ndarray  # (B, T) false once its object has left, and before it enters


@dataclass
class Linker:
    """Finds the track with the best sum of scores and overlaps. Costs are in the detector's logits.

    Its object is absent after it is seen to leave the picture, before it is seen to enter, and
    where nothing like it is detected. In any doubt it is present, since a span that is too long
    costs less than a wrong one.

    Args:
        candidates: how many of a frame's best boxes it weighs.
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
        corners: np.ndarray,
        logits: np.ndarray,
        similarity: np.ndarray,
        shifts: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> Track:
        """From (B, T, N, 4) boxes of distinct objects and `Matcher`'s two (B, T, N) logits.

        Args:
            shifts: (B, T, N, 2) how far each box moves by the next frame, and by the one before.
                Without them, boxes stand still.
        """
        pull = self.pull(corners)
        best = (pull - logits).argsort(axis=2, kind='stable')[..., : self.candidates]
        clips, times = np.ogrid[: len(best), : best.shape[1]]
        offered = clips[..., None], times[..., None], best
        ahead = behind = boxes = corners[offered]  # (B, T, K, 4)
        if shifts:
            ahead, behind = (boxes + np.tile(shift[offered], 2) for shift in shifts)
        ahead, behind = ahead[:, :-1], behind[:, 1:]
        overlaps = (pairwise_iou(ahead, boxes[:, 1:]) + pairwise_iou(boxes[:, :-1], behind)) / 2
        steps = self.jump_cost * (np.log1p(10 * overlaps) / math.log1p(10) - 1)
        path = best_path((logits - pull)[offered], steps)
        choices = best[clips, times, path]
        similarity = (similarity - pull)[clips, times, choices]
        return Track(choices, _between_edges(path, similarity, overlaps, ahead, behind))

    def pull(self, corners: Array) -> Array:
        x, y = (corners[..., side] + corners[..., side + 2] - 1 for side in (0, 1))  # from -1 to 1
        return self.centre_pull * (x * x + y * y) / 2

    def presence(self, logits: Array, in_picture: Array) -> Array:
        """Logits of the object being in view, from the (..., T) logits of its track's boxes."""
        xp, count = array_namespace(logits), min(max(1, logits.shape[-1] // 4), BEST_FRAMES)
        best = xp.mean(xp.sort(logits, axis=-1)[..., -count:], axis=-1, keepdims=True)
        return xp.where(in_picture, logits - best + self.absent_drop, -SURE).clip(-SURE, SURE)


def best_path(scores: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """(B, T): Viterbi's algorithm over (B, T, K) scores and (B, T - 1, K, K) weights of steps."""
    totals, came_from = scores[:, 0], []
    for time in range(steps.shape[1]):
        options = totals[:, :, None] + steps[:, time]
        came_from.append(options.argmax(axis=1))
        totals = options.max(axis=1) + scores[:, time + 1]
    clips, path = np.arange(len(scores)), [totals.argmax(axis=1)]
    for previous in reversed(came_from):
        path.append(previous[clips, path[-1]])
    return np.stack(path[::-1], axis=1)


def _between_edges(
    path: np.ndarray,
    similarity: np.ndarray,
    overlaps: np.ndarray,
    ahead: np.ndarray,
    behind: np.ndarray,
) -> np.ndarray:
    """(B, T): from where the object of the path's likeliest stretch enters to where it leaves.

    Among look-alikes the path goes on to another, so it is the object that is followed.
    """
    times, end = np.arange(path.shape[1]), path.shape[1] - 1
    padded = np.pad(similarity, ((0, 0), (1, 1)))
    neighbours = 1 + (times > 0) + (times < end)
    at = ((padded[:, :-2] + similarity + padded[:, 2:]) / neighbours).argmax(axis=1)
    last = _last_in_picture(path, at, overlaps, ahead)
    first = end - _last_in_picture(path[:, ::-1], end - at, overlaps[:, ::-1].mT, behind[:, ::-1])

    inside = (times >= first[:, None]) & (times <= last[:, None])
    own, others = ((similarity * x).sum(axis=1) / x.sum(axis=1).clip(1) for x in (inside, ~inside))
    return inside | (others > own)[:, None]


def _last_in_picture(
    path: np.ndarray, start: np.ndarray, overlaps: np.ndarray, moved: np.ndarray
) -> np.ndarray:
    """(B,) for the object that the path has at `start`: the last frame, unless it is seen to go."""
    clips, end = np.arange(len(path)), path.shape[1] - 1
    is_gone = area(moved.clip(0, 1)) < GONE_SHARE * area(moved)
    own, last, is_followed = path[clips, start], np.full(len(path), end), np.full(len(path), True)
    for time in range(start.min(), end):
        iou, following = overlaps[clips, time, own], path[:, time + 1]
        is_lost = is_followed & (time >= start) & (iou.max(axis=1) <= SAME_IOU)
        last[is_lost & is_gone[clips, time, own]] = time
        is_followed &= ~is_lost
        following = np.where(iou[clips, following] > SAME_IOU, following, iou.argmax(axis=1))
        own = np.where(time >= start, following, own)
    return last
