from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np

from heart_mm.io.files import PathLike, atomic_write, is_stream

TICKS = 90_000  # in a second, where frames have their own times


def write_video(
    path: PathLike,
    frames: Iterable[np.ndarray],
    fps: float,
    crf: int = 18,
    times: np.ndarray | None = None,
) -> None:
    """Write RGB frames of even height and width as H.264 that browsers play.

    Args:
        times: the second at which each frame starts, and then the end, if the rate varies.
    """
    ticks = None
    if times is not None and np.abs(times - np.arange(len(times)) / fps).max() > 2e-3:
        ticks = np.r_[0, np.diff((times * TICKS).round()).clip(min=1)].cumsum().astype(int).tolist()
    lasts = dict(zip(ticks[:-1], np.diff(ticks).tolist(), strict=True)) if ticks else {}
    layout = 'mp4' if Path(path).suffix.lower() == '.mp4' or is_stream(path) else None
    streams = {'movflags': 'faststart'} if layout else {}  # it can play before all has arrived
    with (
        atomic_write(path) as file,
        av.open(file.absolute(), 'w', format=layout, options=streams) as container,
    ):
        # Without the last, x264's AVX-512 code gives other pixels from one run to the next.
        settings = {'crf': str(crf), 'preset': 'veryfast', 'x264-params': 'cpu-independent=1'}
        stream = container.add_stream('libx264', Fraction(fps).limit_denominator(1001), settings)
        codec = stream.codec_context
        codec.pix_fmt = 'yuv420p'
        codec.thread_count = 1  # the bytes then do not depend on the number of cores
        if ticks:  # with reordered frames, an MP4 would lose its end
            codec.time_base, codec.max_b_frames = Fraction(1, TICKS), 0
        for number, pixels in enumerate(chain(frames, [None])):
            frame = None if pixels is None else av.VideoFrame.from_ndarray(pixels, format='rgb24')
            if frame and number == 0:
                codec.height, codec.width = frame.height, frame.width
            if frame and ticks:
                frame.pts = ticks[number]
            for packet in stream.encode(frame):
                packet.duration = lasts.get(packet.pts, packet.duration)
                container.mux(packet)
