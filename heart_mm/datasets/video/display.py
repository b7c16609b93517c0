import av
import numpy as np
from av.video.reformatter import VideoReformatter


def shrunk(width: int, height: int, max_side: int | None) -> tuple[int, int]:
    scale = min(1.0, max_side / max(width, height)) if max_side else 1.0
    return max(1, round(width * scale)), max(1, round(height * scale))


class Display:
    """Turns stored frames into shown ones: square pixels, then any rotation and mirroring."""

    def __init__(self, frame: av.VideoFrame, stream: av.VideoStream, max_side: int | None) -> None:
        width, height = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
        a, b, c, d = 1, 0, 0, 1  # a stored x, y is shown at ax + cy, bx + dy
        if (matrix := frame.side_data.get('DISPLAYMATRIX')) is not None:
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        self._is_transposed = abs(b) > abs(a)
        self._steps = [-1 if x < 0 else 1 for x in ((b, c) if self._is_transposed else (d, a))]
        self.shape = (width, height) if self._is_transposed else (height, width)
        self._size = shrunk(width, height, max_side)
        self._reformatter = VideoReformatter()  # setting one up costs more than a small frame

    def picture(self, frame: av.VideoFrame) -> np.ndarray:
        rgb = self._reformatter.reformat(frame, *self._size, format='rgb24', threads=1).to_ndarray()
        rgb = rgb.swapaxes(0, 1) if self._is_transposed else rgb
        return rgb[:: self._steps[0], :: self._steps[1]]
