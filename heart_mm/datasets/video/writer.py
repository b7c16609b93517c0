from collections.abc import Iterable
from fractions import Fraction

import av
import numpy as np

from heart_mm.files import PathLike, replacing


def write_video(path: PathLike, frames: Iterable[np.ndarray], fps: float, crf: int = 18) -> None:
    """Write RGB frames of even height and width as H.264 that browsers play."""
    streams = {'movflags': 'faststart'}  # it can play before all of it has arrived
    with replacing(path) as file, av.open(str(file.absolute()), 'w', options=streams) as container:
        rate = Fraction(fps).limit_denominator(1001)
        # Without the last, x264's AVX-512 code gives other pixels from one run to the next.
        settings = {'crf': str(crf), 'preset': 'veryfast', 'x264-params': 'cpu-independent=1'}
        stream = container.add_stream('libx264', rate, settings)
        stream.pix_fmt = 'yuv420p'
        stream.thread_count = 1  # the bytes then do not depend on the number of cores
        for number, frame in enumerate(frames):
            if number == 0:
                stream.height, stream.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format='rgb24')))
        container.mux(stream.encode())
