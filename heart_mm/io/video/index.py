"""A video file's frames: the packet that holds each, its time, and where decoding can begin."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType

from heart_mm.errors import VideoError
from heart_mm.io.video.container import Probed, opened, packets_of
from heart_mm.io.video.display import Geometry
from heart_mm.io.video.headers import asf_duration_if_cut
from heart_mm.io.video.timeline import DEFAULT_FPS, Timeline
from heart_mm.limits import require_frame_size

# Here one packet is one frame and carries its true time, so frames can be counted undecoded.
TIMED_CODECS = {'h264', 'hevc'}
TIMED_CONTAINERS = {'mov', 'matroska'}
PROGRESSIVE = 0, 1  # FFmpeg's field orders, the first of which is "unknown"
STATE_THEIR_LENGTH = {'matroska', 'flv', 'avi', 'mxf', 'asf'}
LEAST_CUT = 0.25  # seconds, and at least three frames


class Packets(NamedTuple):
    """A stream's packets in the file's order. NaN is a value that one lacks."""

    pts: np.ndarray
    dts: np.ndarray
    duration: np.ndarray
    position: np.ndarray
    size: np.ndarray
    is_key: np.ndarray
    is_discarded: np.ndarray  # a cut by stream copy hides a lead-in

    @classmethod
    def of(cls, packets: Iterable[av.Packet]) -> Self:
        rows = [
            (p.pts, p.dts, p.duration, p.pos, p.size, p.is_keyframe, p.is_discard) for p in packets
        ]
        return cls(*np.array(rows, dtype=float).reshape(-1, 7).T)


class Keys(NamedTuple):
    """Where decoding can begin. The first is always the file's first packet."""

    frames: np.ndarray  # the first frame that each gives
    packets: np.ndarray
    marks: np.ndarray  # (K, 3) the time to seek to, and the position and size that identify it

    @classmethod
    def of(cls, frames: np.ndarray, numbers: np.ndarray, packets: Packets) -> Self:
        frames, numbers = np.r_[0, frames[numbers > 0]], np.r_[0, numbers[numbers > 0]]
        if (np.diff(frames) < 0).any() or (np.diff(numbers) < 0).any():
            frames, numbers = frames[:1], numbers[:1]
        stamps = np.where(np.isnan(packets.dts), packets.pts, packets.dts)
        marks = np.c_[stamps, packets.position, packets.size][numbers]
        if not (np.diff(packets.position[~np.isnan(packets.position)]) > 0).all():
            marks[:] = np.nan  # packets share positions
        return cls(frames.astype(int), numbers.astype(int), marks)


@dataclass(eq=False)
class Index:
    packets: np.ndarray | None  # (N,) the one that holds each frame; None if some hold several
    keys: Keys
    timeline: Timeline
    geometry: Geometry
    clock: tuple[float, float]  # the nominal rate, and the seconds before the first frame
    is_one_to_one: bool  # each packet is one whole frame
    cut_off: str | None  # how much of it is there, if not all
    is_decoded: bool = False  # else only its packets were read, and the two below are unknown
    missing: list[int] = field(default_factory=list)  # frames that give no picture
    concealed: list[int] = field(default_factory=list)  # those that the decoder has patched up
    probed: Probed | None = None  # if the file can be opened again without probing
    checked: Index | None = None  # the same after decoding, once something has called for that


@lru_cache(maxsize=4096)
def read_index(path: Path, *version: int) -> Index:
    """`version` is part of the cache's key, so that a changed file is read again."""
    with opened(path) as (container, stream):
        if _format(container) not in STATE_THEIR_LENGTH:
            _require_whole(path, stream)
        codec = stream.codec_context
        is_timed = _format(container) in TIMED_CONTAINERS and codec.name in TIMED_CODECS
        is_quick = is_timed and codec.field_order in PROGRESSIVE
        index = _from_packets(path, container, stream) if is_quick else None
    return index or _from_frames(path)


def decoded(path: Path, index: Index) -> Index:
    """With the same frames, and with their damage and their true key frames known."""
    if not index.is_decoded and not index.checked:
        assert index.packets is not None
        with opened(path) as (container, stream):
            index.checked = _with_outcome(path, index, *_decode_all(container, stream))
    return index.checked or index


@dataclass
class Outcome:
    """Of decoding a whole stream. Frames are in the order shown."""

    numbers: list[int | None]  # of each frame's packet
    is_key: list[bool]
    is_concealed: list[bool]
    failed: list[int]  # packets
    geometry: Geometry | None = None


def is_fresh_start(frame: av.VideoFrame) -> bool:
    """A file also marks as key frames those that only begin a gradual refresh."""
    return frame.pict_type == PictureType.I and frame.key_frame and not frame.is_corrupt


def _decode_all(container: InputContainer, stream: av.VideoStream) -> tuple[Packets, Outcome]:
    outcome = Outcome([], [], [], [])

    def decode(packet: av.Packet | None) -> None:
        for frame in stream.decode(packet):
            outcome.numbers.append(frame.pts)
            outcome.is_key.append(is_fresh_start(frame))
            outcome.is_concealed.append(frame.is_corrupt)
            outcome.geometry = outcome.geometry or Geometry.of(frame, stream)

    def decoding() -> Iterable[av.Packet]:
        for number, packet in enumerate(packets_of(container, stream)):
            yield packet
            packet.pts = number  # which its frame then carries, however the file counts time
            try:
                decode(packet)
            except av.FFmpegError:
                outcome.failed.append(number)

    packets = Packets.of(decoding())
    with suppress(av.FFmpegError):
        decode(None)
    return packets, outcome


def _from_packets(path: Path, container: InputContainer, stream: av.VideoStream) -> Index | None:
    first: list[av.VideoFrame] = []

    def reading() -> Iterable[av.Packet]:
        for packet in packets_of(container, stream):
            yield packet
            if not first:
                first.extend(stream.decode(packet))

    try:
        packets = Packets.of(reading())
        first = first or stream.decode()
    except av.InvalidDataError:
        return None
    shown = np.flatnonzero(packets.is_discarded == 0)
    shown = shown[packets.pts[shown].argsort()]
    stamps = packets.pts[shown]
    if not (first and len(shown) and first[0].pts == stamps[0] and (np.diff(stamps) > 0).all()):
        return None
    keys = np.flatnonzero(packets.is_key)
    starts = Keys.of(stamps.searchsorted(packets.pts[keys]), keys, packets)
    index = _index(path, container, stream, packets, shown, Geometry.of(first[0], stream), starts)
    return replace(index, probed=Probed(stream.index, stream.codec_context.reorder_depth))


def _from_frames(path: Path) -> Index:
    with opened(path) as (container, stream):
        packets, outcome = _decode_all(container, stream)
        if outcome.geometry is None:
            raise VideoError(f'{path}: holds no frames. Replace the file.')
        no_keys = Keys.of(np.empty(0, int), np.empty(0, int), packets)
        numbers = outcome.numbers
        if None in numbers or len(set(numbers)) < len(numbers):
            index = _index(
                path, container, stream, packets, np.zeros(1, int), outcome.geometry, no_keys
            )
            timeline = Timeline.even(len(numbers), index.timeline.fps)
            return replace(
                index, packets=None, timeline=timeline, is_one_to_one=False, is_decoded=True
            )
        shown = _with_failed(np.array(numbers), outcome.failed, packets)
        index = _index(path, container, stream, packets, shown, outcome.geometry, no_keys)
    return _with_outcome(path, index, packets, outcome)


def _with_failed(shown: np.ndarray, failed: list[int], packets: Packets) -> np.ndarray:
    """A frame that does not decode keeps its place, so that later ones keep their numbers."""
    is_timed = (np.diff(packets.pts[shown]) > 0).all()
    # A broadcast is often cut in mid-frame, at either end.
    lost = [x for x in failed if shown.min() < x < shown.max() and x not in shown]
    if is_timed and not np.isnan(packets.pts[lost]).any():
        every = np.r_[shown, lost].astype(int)
        return every[packets.pts[every].argsort(kind='stable')]
    return np.insert(shown, np.maximum.accumulate(shown).searchsorted(lost), lost)


def _with_outcome(path: Path, index: Index, packets: Packets, outcome: Outcome) -> Index:
    assert index.packets is not None
    numbers = np.array(outcome.numbers, dtype=float)

    def frames_of(chosen: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.isin(index.packets, chosen))  # type: ignore[arg-type]

    missing = np.setdiff1d(np.arange(len(index.packets)), frames_of(numbers))
    if 2 * len(missing) > len(index.packets):
        raise VideoError(
            f'{path}: only {len(index.packets) - len(missing)} of its {len(index.packets)} frames '
            'decode. Replace or re-encode the file.'
        )
    keys = frames_of(np.intersect1d(numbers[outcome.is_key], np.flatnonzero(packets.is_key)))
    return replace(
        index,
        keys=Keys.of(keys, index.packets[keys], packets),
        is_decoded=True,
        probed=None,
        missing=missing.tolist(),
        concealed=frames_of(numbers[outcome.is_concealed]).tolist(),
    )


def _index(
    path: Path,
    container: InputContainer,
    stream: av.VideoStream,
    packets: Packets,
    shown: np.ndarray,
    geometry: Geometry,
    keys: Keys,
) -> Index:
    tick, stamps = float(stream.time_base or 0), packets.pts[shown]
    # AVI has only the times of decoding, which come at the pace of showing.
    by_decoding = packets.dts[np.sort(shown)]
    if not (np.diff(stamps) > 0).all() and (np.diff(by_decoding) > 0).all():
        stamps = by_decoding
    rates = [float(x) for x in (stream.average_rate, stream.guessed_rate) if x]
    timeline = Timeline.of_stamps(stamps * tick, packets.duration[shown[-1]] * tick, rates)
    start = float(np.nan_to_num(stamps[0] * tick))
    require_frame_size(*geometry.shape, path)
    delay = start - container.start_time / av.time_base if container.start_time is not None else 0
    return Index(
        packets=shown,
        keys=keys,
        timeline=timeline,
        geometry=geometry,
        clock=((rates or [DEFAULT_FPS])[-1], max(0.0, delay)),
        is_one_to_one=len(shown) == (packets.is_discarded == 0).sum(),
        cut_off=_cut_off(path, container, stream, start + timeline.times[-1], timeline.fps),
    )


def _format(container: InputContainer) -> str:
    return container.format.name.partition(',')[0]


def _require_whole(path: Path, stream: av.VideoStream) -> None:
    """With its table of contents in front, a file that was cut off would just seem shorter."""
    entries = stream.index_entries
    if len(entries) and entries[-1].pos + entries[-1].size > path.stat().st_size:
        raise VideoError(
            f'{path}: is cut off before its last frames. Replace the file, or copy it again.'
        )


def _cut_off(
    path: Path, container: InputContainer, stream: av.VideoStream, end: float, fps: float
) -> str | None:
    stated = (container.duration or 0) / av.time_base
    if _format(container) == 'avi':  # whose duration FFmpeg shortens to fit the file
        stated = float(stream.frames * (stream.time_base or 0))
    elif _format(container) == 'asf':  # whose duration it then drops
        stated = asf_duration_if_cut(path)
    least = stated - max(LEAST_CUT, 3 / fps)
    if _format(container) not in STATE_THEIR_LENGTH or end >= least:
        return None
    with opened(path) as (again, _):  # the sound may just outlast the picture
        timed = (x for x in again.demux() if x.pts is not None and x.time_base)
        if any((x.pts + (x.duration or 0)) * x.time_base >= least for x in timed):  # type: ignore[operator]
            return None
    return f'is cut off: it ends after {end:.1f} of its {stated:.1f} seconds'
