"""Choosing frames by rate. Some protocols score only these frames."""

from functools import lru_cache

import numpy as np

from heart_mm.structures.tube import Span

USUAL_FPS = 24, 30
MOST_PACE = 4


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


def pace_of(fps: float) -> float:
    """A video's frames to one frame at the usual rates."""
    return min(fps / min(max(fps, USUAL_FPS[0]), USUAL_FPS[1]), MOST_PACE)


def key_frames(frames: int, stride: float, least: int, segment: Span) -> np.ndarray:
    """A grid over the video, which its segments share. One too short for that has its own."""
    first, last, least = 0, frames - 1, max(2, least)
    count = max(least, round(frames / stride) + 1)
    if (segment[1] - segment[0] + 1) * (count - 1) < least * last and segment != (0, last):
        (first, last), count = segment, least
    return _evenly_spaced(first, last, min(count, last - first + 1))


@lru_cache(maxsize=8)  # each window of a long video asks for the same
def _evenly_spaced(first: int, last: int, count: int) -> np.ndarray:
    return np.linspace(first, last, count).round().astype(int)
