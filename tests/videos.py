"""Videos in any codec, container and timing, whose frames spell their own number."""

from fractions import Fraction

import av
import numpy as np


def spelt(number, shape=(64, 128)):
    """Eight stripes, above a drifting texture that makes frames depend on one another."""
    bits = (number >> (np.arange(shape[1]) * 8 // shape[1])) & 1
    picture = np.tile(bits.astype(np.uint8)[None, :, None] * 255, (shape[0], 1, 3))
    texture = np.random.default_rng(0).integers(256, size=(shape[0] // 4, shape[1], 3))
    picture[: shape[0] // 4] = np.roll(texture, number, axis=1)
    return picture


def encode(path, frames, codec='libx264', options=None, times=None, pix_fmt='yuv420p', **tags):
    """`times` are in milliseconds. `frames` are RGB arrays, or PyAV's own."""
    with av.open(path, 'w') as container:
        stream = container.add_stream(codec, 25, options or {})
        context = stream.codec_context
        for name, value in {'pix_fmt': pix_fmt, 'thread_count': 1, **tags}.items():
            setattr(context, name, value)
        if times is not None:
            context.time_base = Fraction(1, 1000)
        for number, frame in enumerate(frames):
            if isinstance(frame, np.ndarray):
                frame = av.VideoFrame.from_ndarray(frame, format='rgb24')
            if number == 0:
                context.width, context.height = frame.width, frame.height
            frame.pts = number if times is None else int(times[number])
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def remux(source, path, change=lambda packets: packets):
    """Copy the packets that `change` gives."""
    with av.open(source) as old, av.open(path, 'w') as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        for packet in change([packet for packet in old.demux(video=0) if packet.size]):
            packet.stream = stream
            new.mux(packet)
    return path


def decode_all(path):
    with av.open(path) as container:
        return np.array([frame.to_ndarray(format='rgb24') for frame in container.decode(video=0)])
