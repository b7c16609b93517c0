"""A video file's frames: how many there are, when each is shown, and where decoding can begin."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from heart_mm.errors import VideoError
from heart_mm.limits import require_frame_size

# Here one packet is one frame and carries its true time, so frames can be counted undecoded.
TIMED_CODECS = {'h264', 'hevc'}
TIMED_CONTAINERS = {'mp4', 'matroska'}
DEFAULT_FPS = 25  # FFmpeg's, for a stream that states none


class Index(NamedTuple):
    frame_count: int
    fps: float
    times: np.ndarray | None = None  # each frame's timestamp, where packets can be trusted
    key_times: np.ndarray | None = None
    tick: float = 0.0  # seconds in one unit of those
    is_stream: bool = True  # its timestamps may be guessed, and hold only if read from the start


@contextmanager
def opened(path: Path, threads: int = 1) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    try:
        with av.open(str(path.absolute())) as container:
            cover = av.stream.Disposition.attached_pic
            stream = next((s for s in container.streams.video if cover not in s.disposition), None)
            if stream is None or stream.codec_context is None:
                raise VideoError(f'{path}: holds no video that can be decoded. Replace the file.')
            codec = stream.codec_context
            require_frame_size(codec.height, codec.width, path)
            codec.thread_type, codec.thread_count = 'AUTO', threads
            yield container, stream
    except av.FFmpegError as error:
        raise VideoError(
            f'{path}: not a readable video ({error.strerror}). Replace or re-encode the file.'
        ) from None


@lru_cache(maxsize=4096)
def read_index(path: Path, *version: int) -> Index:
    """`version` is part of the cache's key, so that a changed file is read again."""
    with opened(path) as (container, stream):
        fps = float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)
        _require_whole(path, stream)
        packets = [(p.pts, p.is_keyframe, p.is_discard) for p in container.demux(stream) if p.size]
        is_stream = TIMED_CONTAINERS.isdisjoint(container.format.name.split(','))
        index = _from_packets(packets, fps, float(stream.time_base or 0), is_stream)
        if index and not is_stream and stream.codec_context.name in TIMED_CODECS:
            return index
    with opened(path) as (container, stream):
        times = [frame.pts for frame in container.decode(stream)]
    if not times:
        raise VideoError(f'{path}: holds no frames. Replace the file.')
    is_borne_out = index and index.times is not None and index.times.tolist() == times
    return index if index and is_borne_out else Index(len(times), fps)


def _require_whole(path: Path, stream: av.VideoStream) -> None:
    """With its table of contents in front, a file that was cut off would just seem shorter."""
    entries = stream.index_entries
    if len(entries) and entries[-1].pos + entries[-1].size > path.stat().st_size:
        raise VideoError(
            f'{path}: ends before its last frames. Replace the file, or copy it again.'
        )


def _from_packets(
    packets: list[tuple[int | None, bool, bool]], fps: float, tick: float, is_stream: bool
) -> Index | None:
    if not packets or any(time is None for time, _, _ in packets):
        return None
    times, is_key, is_discarded = np.array(packets).T
    shown = np.sort(times[is_discarded == 0])  # a cut by stream copy hides a lead-in
    if len(shown) and is_key[0] and shown[0] >= times[0] and np.diff(shown).all():
        return Index(len(shown), fps, shown, np.sort(times[is_key == 1]), tick, is_stream)
    return None
