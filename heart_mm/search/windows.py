"""Searching a long video in windows of the length that the model knows."""

from itertools import pairwise

import numpy as np

from heart_mm.structures import Span, Tube

WHOLE_UP_TO = 2  # windows: a segment of up to this length is searched whole
JOIN_SHARE = 0.5  # of the best score, which a neighbour needs in order to continue its tube
EDGE_SHARE = 0.1  # of a window: a span that ends this near the edge may go on beyond it


def windows_of(segment: Span, window: int) -> list[Span]:
    length = segment[1] - segment[0] + 1
    if length <= WHOLE_UP_TO * window:
        return [segment]
    count = -(-length // window)
    firsts = (segment[0] + np.arange(count + 1) * length // count).tolist()
    return [(first, following - 1) for first, following in pairwise(firsts)]


class BestChain:
    """Of the runs of tubes that meet at their windows' edges, keeps the one with the best tube."""

    def __init__(self, segment: Span, window: int) -> None:
        self.segment, self.window = segment, window
        self._best: list[Tube] = []
        self._open: list[Tube] = []
        self._reaches_edge = False

    def add(self, frames: Span, tube: Tube) -> None:
        margin = EDGE_SHARE * (frames[1] - frames[0] + 1)
        if not (self._reaches_edge and tube.span[0] - frames[0] <= margin):
            self._open = []
        self._open.append(tube)
        self._reaches_edge = frames[1] - tube.span[1] <= margin
        if not self._best or _score(tube) > max(map(_score, self._best)):
            self._best = self._open

    def window_to_retry(self) -> Span | None:
        """One that holds all of the best tube, if an edge has cut it."""
        parts, window = self._parts(), self.window
        first, last = parts[0].span[0], parts[-1].span[1]
        if len(parts) == 1 or last - first >= window:
            return None
        start = max((first + last - window) // 2 + 1, self.segment[0])
        start = min(start, self.segment[1] - window + 1)
        return start, start + window - 1

    def tube(self) -> Tube:
        """The best of any window, with the parts of it that others hold."""
        parts = self._parts()
        return parts[0] if len(parts) == 1 else _joined(parts)

    def _parts(self) -> list[Tube]:
        if len(self._best) == 1:
            return self._best
        scores = np.array([_score(tube) for tube in self._best])
        top, weak = scores.argmax(), np.flatnonzero(scores < JOIN_SHARE * scores.max())
        return self._best[
            max(weak[weak < top], default=-1) + 1 : min(weak[weak > top], default=None)
        ]


def _score(tube: Tube) -> float:
    return tube.score or 0.0


def _joined(parts: list[Tube]) -> Tube:
    lengths = [part.span[1] - part.span[0] + 1 for part in parts]
    return Tube(
        span=(parts[0].span[0], parts[-1].span[1]),
        frames=np.concatenate([part.frames for part in parts]),
        boxes=np.concatenate([part.boxes for part in parts]),
        score=float(np.average([_score(part) for part in parts], weights=lengths)),
    )
