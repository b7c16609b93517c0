"""When each frame of a video is shown."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from heart_mm.structures import Span

DEFAULT_FPS = 25  # FFmpeg's, for a stream that states none
SLACK = 1e-3  # seconds; Matroska rounds its times to this


class Timeline(NamedTuple):
    times: np.ndarray  # (N + 1,) seconds from the first frame: each one's start, then the end
    fps: float  # the mean rate

    @classmethod
    def even(cls, count: int, fps: float) -> Self:
        return cls(np.arange(count + 1) / fps, fps)

    @classmethod
    def of_stamps(cls, stamps: np.ndarray, last: float, stated: Sequence[float]) -> Self:
        """From each frame's time in seconds, which may be NaN or jump back where files were joined.

        Args:
            last: how long the file says that its last frame stays.
            stated: the rates that it states. One that its times bear out is the exact one.
        """
        steps = np.diff(stamps)
        is_sound = steps > 0
        if not is_sound.any():
            return cls.even(len(stamps), stated[0] if stated else DEFAULT_FPS)
        usual = np.median(steps[is_sound])
        last = last if last > steps[is_sound].min() / 2 else usual
        times = np.r_[0, np.where(is_sound, steps, usual), last].cumsum()
        mean = float(len(stamps) / times[-1])
        return cls(times, next((rate for rate in stated if abs(rate / mean - 1) < 0.01), mean))

    def seconds(self, span: Span) -> tuple[float, float]:
        """When the span's first frame appears and its last one goes."""
        return float(self.times[span[0]]), float(self.times[span[1] + 1])

    def frames(self, start: float, end: float) -> Span:
        """Those that are shown between the two times."""
        first = self.times.searchsorted(start + SLACK, 'right') - 1
        last = self.times[:-1].searchsorted(end - SLACK) - 1
        return int(first), int(max(first, last))

    def at_constant_rate(self, fps: float, delay: float) -> np.ndarray:
        """The frame at each tick of a clock that starts `delay` seconds before the first.

        These are the pictures that ffmpeg writes of a video, repeating and dropping frames.
        """
        ticks = np.floor((self.times + delay) * fps + 0.5)
        return (ticks[:-1].searchsorted(np.arange(max(1, ticks[-1])), 'right') - 1).clip(min=0)
