"""Decoding the wanted frames of a file, and as few others as they allow.

A frame is known by its packet's number in the file, since timestamps may be guessed or repeat.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from heart_mm.io.video.container import opened, packets_of
from heart_mm.io.video.index import Index, is_fresh_start

LEAST_JUMP = 16  # packets; as many as a codec reorders, so that two runs share none
# H.264 marks a frame that no other refers to. In HEVC a higher temporal layer still may, and AV1's
# decoder drops frames that are shown later.
SKIPS_EXACTLY = {'h264'}


class Run(NamedTuple):
    """Packets to decode in a row."""

    key: int  # its place among the index's keys
    last: int


def decode_frames(
    path: Path, index: Index, wanted: np.ndarray, threads: int, plainly: bool = False
) -> Iterator[tuple[int, av.VideoFrame]]:
    """The rising frames `wanted`. Damage that the index does not know of ends them early.

    Args:
        plainly: decode every frame from the file's start.
    """
    is_damaged = bool(index.missing or index.concealed)
    if index.packets is None:
        with opened(path) as (container, stream):
            ended = chain(packets_of(container, stream), [None])
            every = (*_decode(stream, packet, forgiving=True) for packet in ended)
            chosen = set(wanted.tolist())
            yield from ((i, frame) for i, frame in enumerate(every) if i in chosen)
        return

    frame_in = dict(zip(index.packets[wanted].tolist(), wanted.tolist(), strict=True))
    runs = [Run(0, max(frame_in) + LEAST_JUMP)] if plainly else _runs(index, wanted)
    # With threads, what a decoder makes of damage varies.
    with _reading(path, index, runs[0].key, 1 if is_damaged else threads) as (stream, packets):
        codec = stream.codec_context
        skips = codec.name in SKIPS_EXACTLY and index.is_one_to_one and not (is_damaged or plainly)
        for key, last in runs:
            first = int(index.keys.packets[key])
            is_sure = index.is_decoded or key == 0
            for packet in chain(_between(packets, first, last), [None]):
                if skips and packet is not None:
                    is_needed = packet.pts in frame_in or packet.pts == first
                    codec.skip_frame = 'DEFAULT' if is_needed else 'NONREF'
                try:
                    frames = _decode(stream, packet, index.is_decoded)
                except av.FFmpegError:
                    return
                for frame in frames:
                    is_sure = is_sure or (frame.pts == first and is_fresh_start(frame))
                    if is_sure and frame.is_corrupt and not index.is_decoded:
                        return
                    if is_sure and frame.pts in frame_in:
                        yield frame_in.pop(frame.pts), frame  # type: ignore[arg-type]
            codec.flush_buffers()


def _decode(
    stream: av.VideoStream, packet: av.Packet | None, forgiving: bool
) -> list[av.VideoFrame]:
    try:
        return stream.decode(packet)
    except av.FFmpegError:
        if not forgiving:
            raise
    return []


def _runs(index: Index, wanted: np.ndarray) -> list[Run]:
    assert index.packets is not None
    keys = index.keys.frames.searchsorted(wanted, 'right') - 1
    # A frame's second field may lie in the next packet.
    lasts = np.maximum.accumulate(index.packets[wanted]) + (not index.is_one_to_one)
    jumps = np.flatnonzero(index.keys.packets[keys[1:]] - lasts[:-1] > LEAST_JUMP)
    return list(
        map(Run, keys[np.r_[0, jumps + 1]].tolist(), lasts[np.r_[jumps, -1]].tolist(), strict=True)
    )


type Numbered = Iterator[tuple[int, av.Packet]]


def _between(packets: Numbered, first: int, last: int) -> Iterator[av.Packet]:
    for number, packet in packets:
        if number >= first:
            packet.pts = number
            yield packet
        if number >= last:
            return


@contextmanager
def _reading(
    path: Path, index: Index, key: int, threads: int
) -> Iterator[tuple[av.VideoStream, Numbered]]:
    """The packets from that key frame if a seek finds it, and else from the start."""
    # To an earlier one, as containers differ in how near a seek lands.
    stamp, (position, size) = index.keys.marks[max(0, key - 2), 0], index.keys.marks[key, 1:]
    if key > 2 and not np.isnan([stamp, position]).any():
        with opened(path, threads, index.probed) as (container, stream):
            found, packets = None, packets_of(container, stream)
            with suppress(av.FFmpegError):
                container.seek(int(stamp), stream=stream)
                found = next((x for x in packets if (x.pos or 0) >= position), None)
            if found is not None and (found.pos, found.size) == (position, size):
                yield stream, enumerate(chain([found], packets), int(index.keys.packets[key]))
                return
    with opened(path, threads, index.probed) as (container, stream):
        yield stream, enumerate(packets_of(container, stream))
