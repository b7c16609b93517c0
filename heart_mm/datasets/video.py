"""Exact frames from a video, as a player shows them; and frames to a video."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from heart_mm.errors import VideoError
from heart_mm.files import PathLike, replacing

# Here one packet is one frame and carries its true time, so frames can be found undecoded.
TIMED_CODECS = {'h264', 'hevc'}
TIMED_CONTAINERS = {'mp4', 'matroska'}
DEFAULT_FPS = 25  # FFmpeg's, for a stream that states none


class _Index(NamedTuple):
    frame_count: int
    fps: float
    times: np.ndarray | None = None  # each frame's timestamp, where packets can be trusted
    key_times: np.ndarray | None = None


class Video:
    """A video file. It holds nothing open, so it can cross to a loader's workers."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        try:
            status = os.stat(path)
        except OSError as error:
            raise VideoError(f'{path}: {error.strerror}. Check the path.') from None
        self.key = self.path.absolute(), status.st_mtime_ns, status.st_size  # changes with the file
        self._index = _read_index(*self.key)

    def __len__(self) -> int:
        return self._index.frame_count

    @property
    def fps(self) -> float:
        """The mean rate, where it varies."""
        return self._index.fps

    def read(
        self, frame_ids: Sequence[int] | np.ndarray, max_side: int | None = None
    ) -> tuple[np.ndarray, tuple[int, int]]:
        """Upright RGB frames (T, H, W, 3), and the height and width that a player shows.

        Frames with a side over `max_side` are shrunk as they are decoded.
        """
        shown = {i: rest for i, *rest in self._show(set(map(int, frame_ids)), max_side)}
        pictures, shapes = zip(*(shown[int(i)] for i in frame_ids), strict=True)
        return np.stack(pictures), shapes[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        """Every frame in turn, at full size."""
        return (picture for _, picture, _ in self._show(set(range(len(self))), None))

    def _show(
        self, wanted: set[int], max_side: int | None
    ) -> Iterator[tuple[int, np.ndarray, tuple[int, int]]]:
        if not wanted or min(wanted) < 0 or max(wanted) >= len(self):
            raise VideoError(f'{self.path}: has only the frames 0 to {len(self) - 1}.')
        left, display = set(wanted), None
        with _opened(self.path) as container:
            for frame_id, frame in self._decode(container, wanted):
                display = display or _Display(frame, container.streams.video[0], max_side)
                yield frame_id, display.picture(frame), display.shape
                left.discard(frame_id)
                if not left:
                    return
        raise VideoError(
            f'{self.path}: frame {min(left)} cannot be decoded. Replace or re-encode the file.'
        )

    def _decode(
        self, container: InputContainer, wanted: set[int]
    ) -> Iterator[tuple[int, av.VideoFrame]]:
        stream = container.streams.video[0]
        *_, times, key_times = self._index
        if times is None or key_times is None:
            yield from ((i, f) for i, f in enumerate(container.decode(stream)) if i in wanted)
            return

        id_at: dict[int | None, int] = {int(times[i]): i for i in wanted}
        start = key_times[key_times <= times[min(wanted)]].max()
        for packet in itertools.dropwhile(lambda p: p.pts != start, container.demux(stream)):
            # An unwanted frame that no other frame refers to need not be decoded at all.
            stream.codec_context.skip_frame = 'DEFAULT' if packet.pts in id_at else 'NONREF'
            yield from ((id_at[f.pts], f) for f in stream.decode(packet) if f.pts in id_at)


class _Display:
    """Turns stored frames into shown ones: square pixels, then the rotation."""

    def __init__(self, frame: av.VideoFrame, stream: av.VideoStream, max_side: int | None) -> None:
        width, height = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
        self._turns = round(frame.rotation / 90) % 4
        self.shape = (width, height) if self._turns % 2 else (height, width)
        scale = min(1.0, max_side / max(width, height)) if max_side else 1.0
        self._size = max(1, round(width * scale)), max(1, round(height * scale))
        self._reformatter = VideoReformatter()  # setting one up costs more than a small frame

    def picture(self, frame: av.VideoFrame) -> np.ndarray:
        rgb = self._reformatter.reformat(frame, *self._size, format='rgb24', threads=1).to_ndarray()
        return np.rot90(rgb, self._turns) if self._turns else rgb


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        with av.open(str(path.absolute()), metadata_errors='ignore') as container:
            if not container.streams.video:
                raise VideoError(f'{path}: holds no video stream. Replace the file.')
            container.streams.video[0].thread_count = 1  # loaders run one process to a core
            yield container
    except av.FFmpegError as error:
        raise VideoError(
            f'{path}: not a readable video ({error.strerror}). Replace or re-encode the file.'
        ) from None


@lru_cache(maxsize=4096)
def _read_index(path: Path, *version: int) -> _Index:
    """Count frames. `version` is part of the cache's key, so a changed file is read again."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        fps = float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)
        is_timed = TIMED_CONTAINERS & set(container.format.name.split(','))
        if is_timed and stream.codec_context.name in TIMED_CODECS:
            packets = [
                (p.pts, p.is_keyframe, p.is_discard) for p in container.demux(stream) if p.size
            ]
            if packets and all(time is not None for time, _, _ in packets):
                times, is_key, is_discarded = np.array(packets).T
                shown = np.sort(times[is_discarded == 0])  # a cut by stream copy hides a lead-in
                if len(shown) and is_key[0] and shown[0] >= times[0] and np.diff(shown).all():
                    return _Index(len(shown), fps, shown, times[is_key == 1])
    with _opened(path) as container:
        frame_count = sum(1 for _ in container.decode(video=0))
    if frame_count == 0:
        raise VideoError(f'{path}: holds no frames. Replace the file.')
    return _Index(frame_count, fps)


def write_video(path: PathLike, frames: Iterable[np.ndarray], fps: float) -> None:
    """Write RGB frames of even height and width as H.264 that browsers play."""
    with replacing(path) as partial, av.open(str(partial.absolute()), 'w') as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream('libx264', rate, {'crf': '18', 'preset': 'veryfast'})
        stream.pix_fmt = 'yuv420p'
        stream.thread_count = 1  # the bytes then do not depend on the number of cores
        for number, frame in enumerate(frames):
            if number == 0:
                stream.height, stream.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format='rgb24')))
        container.mux(stream.encode())
