"""From a noun's scores in each frame to its tube."""

import numpy as np
from scipy.special import expit

from heart_mm.structures import Span, Tube

FAVOURED = 0.5  # the contextual weight above which a frame counts for the span


def favoured_run(scores: np.ndarray, absent: float) -> Span:
    """The run of frames whose contextual weights have the largest sum above `FAVOURED`.

    The weight's 0 is never above `absent`, the usual score of a noun that is not there. Otherwise a
    thing that stays in view would be given only its better frames.
    """
    low = min(scores.min(), absent)
    if scores.max() <= low:
        return 0, len(scores) - 1
    sums = np.concatenate([[0], np.cumsum((scores - low) / (scores.max() - low) - FAVOURED)])
    end = int(np.argmax(sums - np.minimum.accumulate(sums)))
    return int(np.argmin(sums[:end])), end - 1


def read_tube(
    frames: np.ndarray,
    is_regular: np.ndarray,
    scores: np.ndarray,
    boxes: np.ndarray,
    segment: Span,
    levels: tuple[float, float],
) -> Tube:
    """With a box on all the (T,) sampled frames, also outside the span, for box accuracy.

    Args:
        levels: the usual score of a noun that is absent, and of one that is present.
    """
    frames, first_of = np.unique(frames, return_index=True)  # a short clip may repeat some
    regular = np.flatnonzero(is_regular[first_of])
    scores, boxes, ticks = scores[first_of][regular], boxes[first_of], frames[regular]
    first, last = favoured_run(scores, levels[0])
    # The span reaches half-way to the next sampled frame, and holds its outermost boxes there.
    edges = np.concatenate([[segment[0]], (ticks[:-1] + ticks[1:]) // 2 + 1, [segment[1] + 1]])
    span = int(edges[first]), int(edges[last + 1]) - 1
    frames, order = np.unique(np.concatenate([frames, span]), return_index=True)
    boxes = np.concatenate([boxes, boxes[regular[[first, last]]]])[order]

    share = (scores[first : last + 1].mean() - levels[0]) / max(levels[1] - levels[0], 1e-6)
    return Tube(span, frames, boxes, score=float(expit(4 * (share - 0.5))))
