from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from heart_mm.files import PathLike, replacing


def write_video(path: PathLike, frames: Iterable[np.ndarray], fps: float, crf: int = 18) -> None:
    """Write RGB frames of even height and width as H.264 that browsers play."""
    # It can play before all of it has arrived.
    streams = {'movflags': 'faststart'} if Path(path).suffix.lower() in ('.mp4', '.mov') else {}
    with replacing(path) as file, av.open(str(file.absolute()), 'w', options=streams) as container:
        rate = Fraction(fps).limit_denominator(1001)
        # Without the last, x264's AVX-512 code gives other pixels from one run to the next.
        settings = {'crf': str(crf), 'preset': 'veryfast', 'x264-params': 'cpu-independent=1'}
        stream = container.add_stream('libx264', rate, settings)
        codec = stream.codec_context
        codec.pix_fmt = 'yuv420p'
        codec.thread_count = 1  # the bytes then do not depend on the number of cores
        for number, frame in enumerate(frames):
            if number == 0:
                codec.height, codec.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format='rgb24')))
        container.mux(stream.encode())
