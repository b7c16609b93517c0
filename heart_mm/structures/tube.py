from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

Span = tuple[int, int]  # first and last frame, both included


@dataclass(frozen=True, eq=False)
class Tube:
    """When something happens, and its box on some key frames.

    Between two neighbouring key frames that both have a box, the box is interpolated.
    Every other frame has none.
    """

    span: Span
    frames: np.ndarray  # (K,) rising frame numbers
    boxes: np.ndarray  # (K, 4) x1, y1, x2, y2 in pixels; NaN where the object is hidden
    score: float | None = None

    @classmethod
    def from_track(cls, first_frame: int, boxes: ArrayLike) -> Self:
        """A tube with one box for each consecutive frame."""
        track = np.asarray(boxes, dtype=float).reshape(-1, 4)
        frames = np.arange(first_frame, first_frame + len(track))
        return cls((first_frame, first_frame + len(track) - 1), frames, track)

    def covers(self, frames: np.ndarray) -> np.ndarray:
        return (frames >= self.span[0]) & (frames <= self.span[1])

    def boxes_at(self, frames: np.ndarray) -> np.ndarray:
        """(len(frames), 4) boxes, inside the span or not; NaN where there is none."""
        if len(self.frames) == 0:
            return np.full((len(frames), 4), np.nan)
        corners = [np.interp(frames, self.frames, side, np.nan, np.nan) for side in self.boxes.T]
        return np.stack(corners, axis=-1)

    def dense(self) -> tuple[np.ndarray, np.ndarray]:
        """Every frame of the span, and its box."""
        frames = np.arange(self.span[0], self.span[1] + 1)
        return frames, self.boxes_at(frames)

    def visible(self) -> tuple[np.ndarray, np.ndarray]:
        """The key frames of the span that have a box, and those boxes."""
        keep = self.covers(self.frames) & ~np.isnan(self.boxes[:, 0])
        return self.frames[keep], self.boxes[keep]

    def trimmed(self) -> Self:
        """The same tube with no key frame outside its span."""
        if len(self.frames) and (self.frames[0], self.frames[-1]) == self.span:
            return self
        frames = np.union1d(self.frames[self.covers(self.frames)], self.span)
        return replace(self, frames=frames, boxes=self.boxes_at(frames))


def box_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Row by row, for (n, 4) corners. It is 0 where either box is NaN."""
    sides = np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])
    shared = sides.clip(min=0).prod(axis=1)
    union = (a[:, 2:] - a[:, :2]).prod(axis=1) + (b[:, 2:] - b[:, :2]).prod(axis=1) - shared
    return np.divide(shared, union, out=np.zeros(len(a)), where=union > 0)
