"""From stored frames to shown ones: one size, square pixels, any turn, and ordinary RGB."""

from typing import NamedTuple, Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from heart_mm.io.video.tone import Levels, may_be_deep_grey, needs_mapping, stretched, tone_mapped


def shrunk(width: int, height: int, max_side: int | None) -> tuple[int, int]:
    scale = min(1.0, max_side / max(width, height)) if max_side else 1.0
    return max(1, round(width * scale)), max(1, round(height * scale))


class Geometry(NamedTuple):
    """Of a video's first frame. Frames of another size are scaled to it."""

    width: int  # in square pixels, before any turn
    height: int
    is_transposed: bool
    steps: tuple[int, ...]  # -1 mirrors that axis
    may_be_deep_grey: bool

    @classmethod
    def of(cls, frame: av.VideoFrame, stream: av.VideoStream) -> Self:
        a, b, c, d = 1, 0, 0, 1  # a stored x, y is shown at ax + cy, bx + dy
        if (matrix := frame.side_data.get('DISPLAYMATRIX')) is not None:
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        is_transposed = abs(b) > abs(a)
        steps = tuple(-1 if x < 0 else 1 for x in ((b, c) if is_transposed else (d, a)))
        width = max(1, round(frame.width * (stream.sample_aspect_ratio or 1)))
        return cls(width, frame.height, is_transposed, steps, may_be_deep_grey(frame))

    @property
    def shape(self) -> tuple[int, int]:
        return (self.width, self.height) if self.is_transposed else (self.height, self.width)


class Display:
    """`levels` are those of a deep grey video."""

    def __init__(self, geometry: Geometry, max_side: int | None, levels: Levels | None) -> None:
        self.geometry, self.levels = geometry, levels
        self._size = shrunk(geometry.width, geometry.height, max_side)
        self._reformatter = VideoReformatter()  # setting one up costs more than a small frame

    def picture(self, frame: av.VideoFrame) -> np.ndarray:
        if self.levels:
            rgb = stretched(self._pixels(frame, 'gray16le'), self.levels)
        elif needs_mapping(frame):
            rgb = tone_mapped(
                self._pixels(frame, 'rgb48le'), frame.color_trc, frame.color_primaries
            )
        else:
            rgb = self._pixels(frame, 'rgb24')
        rgb = rgb.swapaxes(0, 1) if self.geometry.is_transposed else rgb
        return rgb[:: self.geometry.steps[0], :: self.geometry.steps[1]]

    def _pixels(self, frame: av.VideoFrame, layout: str) -> np.ndarray:
        return self._reformatter.reformat(frame, *self._size, layout, threads=1).to_ndarray()
