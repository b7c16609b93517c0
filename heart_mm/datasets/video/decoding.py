"""Decoding the wanted frames of a file, and as few others as they allow."""

from collections.abc import Container, Iterator

import av
import numpy as np
from av.container import InputContainer

from heart_mm.datasets.video.index import Index

LEAST_JUMP = 16  # frames; as many as a codec reorders, so that two runs share no packet


def decode_frames(
    container: InputContainer, stream: av.VideoStream, index: Index, wanted: set[int]
) -> Iterator[tuple[int, av.VideoFrame]]:
    times, key_times = index.times, index.key_times
    if times is None or key_times is None:
        yield from ((i, frame) for i, frame in enumerate(container.decode(stream)) if i in wanted)
        return

    ids = np.array(sorted(wanted))
    keys = key_times.searchsorted(times[ids], 'right') - 1  # each frame's last key frame
    if keys[0] > 2 and not index.is_stream:
        # To an earlier one, as containers differ in how near a seek lands.
        container.seek(int(key_times[keys[0] - 2]), stream=stream)
    id_at: dict[int | None, int] = dict(zip(times[ids].tolist(), ids.tolist(), strict=True))
    decoded = _decode_runs(container, stream, _runs(times, ids, key_times[keys]), id_at)
    yield from ((id_at[frame.pts], frame) for frame in decoded if frame.pts in id_at)


def _runs(times: np.ndarray, ids: np.ndarray, key_times: np.ndarray) -> dict[int, set[int]]:
    """The wanted frames' times, by the time of the key frame at which their decoding begins."""
    begins = np.r_[True, times.searchsorted(key_times[1:]) - ids[:-1] > LEAST_JUMP].nonzero()[0]
    parts = np.split(times[ids], begins[1:])
    return {int(key_times[at]): set(part.tolist()) for at, part in zip(begins, parts, strict=True)}


def _decode_runs(
    container: InputContainer,
    stream: av.VideoStream,
    runs: dict[int, set[int]],
    wanted: Container[int | None],
) -> Iterator[av.VideoFrame]:
    codec, left = stream.codec_context, set[int | None]()
    for packet in container.demux(stream):
        if packet.pts in runs:
            left |= runs.pop(packet.pts)
        if not left or not packet.size:
            continue
        # An unwanted frame that no other frame refers to need not be decoded at all.
        codec.skip_frame = 'DEFAULT' if packet.pts in wanted else 'NONREF'
        yield from stream.decode(packet)
        left.discard(packet.pts)
        if not left:
            yield from stream.decode()
            codec.flush_buffers()
