"""Choosing frames by rate. Some protocols score only these frames."""

import numpy as np

from heart_mm.structures.tube import Span


def frames_at_rate(segment: Span, share: float, limit: int) -> np.ndarray:
    """About `share` of the segment's frames, thinned evenly if they are more than `limit`.

    Like STCAT and TubeDETR, this never takes the segment's last frame unless it is the only one.
    """
    frames = np.arange(segment[0], max(segment[1], segment[0] + 1))
    frames = frames[np.unique(np.floor(frames * share), return_index=True)[1]]
    return frames if len(frames) <= limit else frames[np.arange(limit) * len(frames) // limit]


def middle_frames(steps: np.ndarray, frames_per_step: float) -> np.ndarray:
    """The frame in the middle of each of those steps of time, such as seconds."""
    return np.round((steps + 0.5) * frames_per_step).astype(int)
