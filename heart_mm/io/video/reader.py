import os
import stat
import warnings
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from heart_mm.errors import VideoError, VideoWarning
from heart_mm.io.files import PathLike
from heart_mm.io.video.file import VideoFile
from heart_mm.io.video.images import FrameFolder, frame_files
from heart_mm.io.video.memory import FramesInMemory
from heart_mm.io.video.timeline import DEFAULT_FPS, Timeline
from heart_mm.structures import Record, Span
from heart_mm.structures.record import HCSTVG

LISTED_FRAMES = 8

type Shown = tuple[int, np.ndarray, tuple[int, int]]  # a frame's number, picture and full shape


class Video:
    """A video file or a folder of frames. It holds nothing open, so it can cross to a worker.

    Args:
        fps: the rate of a folder of frames, which has none of its own.
        constant_rate: number the frames as ffmpeg does when it writes them as pictures.
        pixels: frames in memory, as `as_pixels` gives them. `path` then only names them.
    """

    def __init__(
        self,
        path: PathLike,
        threads: int = 1,
        fps: float | None = None,
        constant_rate: bool = False,
        pixels: np.ndarray | None = None,
    ) -> None:
        self.path = Path(path)
        self._source = (
            self._open(threads, fps or DEFAULT_FPS)
            if pixels is None
            else FramesInMemory(pixels, fps or DEFAULT_FPS)
        )
        self.key = self.path.absolute(), *self._source.version, constant_rate
        self.timeline, self._stored = self._source.timeline, None
        if constant_rate:
            self._stored = self.timeline.at_constant_rate(*self._source.clock)
            self.timeline = Timeline.even(len(self._stored), self._source.clock[0])
        self._warn()

    def _open(self, threads: int, fps: float) -> FrameFolder | VideoFile:
        try:
            images = frame_files(self.path) if self.path.is_dir() else []
            statuses = [os.stat(file) for file in (self.path, *images)]
        except OSError as error:
            raise VideoError(f'{self.path}: {error.strerror}. Check the path.') from None
        if not images and not stat.S_ISREG(statuses[0].st_mode):
            raise VideoError(f'{self.path}: is a pipe or a device. Record it to a file first.')
        # It changes with the content, even if a copy keeps the size and the time of modification.
        versions = zip(*((x.st_size, x.st_mtime_ns, x.st_ctime_ns) for x in statuses), strict=True)
        version = tuple(map(sum, versions))
        if images:
            return FrameFolder(images, version, fps)
        return VideoFile(self.path.absolute(), version, threads)

    @classmethod
    def of(cls, record: Record, threads: int = 1) -> Self:
        """With its frames numbered as the record counts them."""
        return cls(record.video, threads, record.fps, record.dataset == HCSTVG, record.pixels)

    def __len__(self) -> int:
        return len(self.timeline.times) - 1

    @property
    def fps(self) -> float:
        """The mean rate, where it varies."""
        return self.timeline.fps

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width that a player shows of the first frame. All are scaled to it."""
        return self._source.shape

    def seconds(self, span: Span) -> tuple[float, float]:
        return self.timeline.seconds(span)

    def read(
        self, frame_ids: Sequence[int] | np.ndarray, max_side: int | None = None
    ) -> tuple[np.ndarray, tuple[int, int]]:
        """Upright RGB frames (T, H, W, 3), and the height and width that a player shows.

        Frames with a side over `max_side` are shrunk as they are decoded.
        """
        ids, frames = np.asarray(frame_ids, dtype=int), np.empty(0)
        for frame_id, picture, _ in self.stream(ids, max_side):
            if not frames.size:
                frames = np.empty((len(ids), *picture.shape), np.uint8)
            frames[ids == frame_id] = picture
        return frames, self.shape

    def __iter__(self) -> Iterator[np.ndarray]:
        """Every frame in turn, at full size."""
        return (picture for _, picture, _ in self.stream(range(len(self))))

    def stream(self, frame_ids: Iterable[int], max_side: int | None = None) -> Iterator[Shown]:
        """As `read`, one frame at a time and in rising order."""
        wanted = np.unique(np.fromiter(frame_ids, int))
        if not len(wanted) or wanted[0] < 0 or wanted[-1] >= len(self):
            raise VideoError(f'{self.path}: has only the frames 0 to {len(self) - 1}.')
        stored = wanted if self._stored is None else self._stored[wanted]
        pictures = self._source.pictures(stored, max_side)
        for frame, picture in zip(wanted.tolist(), pictures, strict=True):
            yield frame, picture, self.shape
        self._warn()

    def flaws(self) -> list[str]:
        """What is wrong with it, as far as it has been read. The rest of it can be used."""
        return [f'{self.path}: {flaw}' for flaw in self.own_flaws()]

    def own_flaws(self) -> list[str]:
        """The same without its path."""
        found = []
        if cut := self._source.cut_off:
            found.append(f'{cut}, with {len(self):,} frames. Copy it again.')
        if frames := self._source.damaged_frames():
            listed = ', '.join(map(str, frames[:LISTED_FRAMES]))
            more = f' and {len(frames) - LISTED_FRAMES:,} more' * (len(frames) > LISTED_FRAMES)
            which = f'frames {listed}{more} are' if len(frames) > 1 else f'frame {listed} is'
            found.append(f'{which} damaged. Replace or re-encode it.')
        return found

    def verify(self) -> list[str]:
        """Decode every frame, and give all the flaws, which a player would paint over."""
        self._source.check()
        return self.flaws()

    def _warn(self) -> None:
        warn_of_flaws(self.path, self.own_flaws())


def warn_of_flaws(path: Path, flaws: list[str]) -> None:
    for flaw in flaws:
        _warn_once(f'{path}: {flaw}', os.path.exists(path) and os.stat(path).st_ctime_ns)


@lru_cache(maxsize=4096)
def _warn_once(flaw: str, version: Hashable) -> None:
    warnings.warn(f'{flaw} The rest of it is used.', VideoWarning, stacklevel=1)
