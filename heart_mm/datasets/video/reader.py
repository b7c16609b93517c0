import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from heart_mm.datasets.video.decoding import decode_frames
from heart_mm.datasets.video.display import Display
from heart_mm.datasets.video.images import IMAGE_SUFFIXES, Shown, read_images
from heart_mm.datasets.video.index import DEFAULT_FPS, Index, opened, read_index
from heart_mm.errors import VideoError
from heart_mm.files import PathLike, files_in
from heart_mm.structures import Span


class Video:
    """A video file or a folder of frames. It holds nothing open, so it can cross to a worker."""

    def __init__(self, path: PathLike, threads: int = 1) -> None:
        self.path, self.threads = Path(path), threads
        try:
            self._images = files_in(self.path, IMAGE_SUFFIXES) if self.path.is_dir() else None
            statuses = [os.stat(file) for file in (path, *(self._images or ()))]
        except OSError as error:
            raise VideoError(f'{path}: {error.strerror}. Check the path.') from None
        if self._images == []:
            raise VideoError(f'{path}: a folder with no pictures. Give a video, or its frames.')
        # It changes with the content, even if a copy keeps the size and the time of modification.
        versions = zip(*((x.st_size, x.st_mtime_ns, x.st_ctime_ns) for x in statuses), strict=True)
        self.key = self.path.absolute(), *map(sum, versions)
        self._index = (
            Index(len(self._images), DEFAULT_FPS) if self._images else read_index(*self.key)
        )

    def __len__(self) -> int:
        return self._index.frame_count

    @property
    def fps(self) -> float:
        """The mean rate, where it varies."""
        return self._index.fps

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width that a player shows. It takes a frame's decoding."""
        return self.read([0], max_side=16)[1]

    def seconds(self, span: Span, fps: float | None = None) -> tuple[float, float]:
        """When the span's first frame appears and its last one goes.

        `fps` is the rate of a folder of frames, which has none of its own.
        """
        times, rate = self._index.times, (self._images and fps) or self.fps

        def start_of(frame: int) -> float:
            if times is None:
                return frame / rate
            known = min(frame, len(times) - 1)
            return float(times[known] - times[0]) * self._index.tick + (frame - known) / rate

        return start_of(span[0]), start_of(span[1] + 1)

    def read(
        self, frame_ids: Sequence[int] | np.ndarray, max_side: int | None = None
    ) -> tuple[np.ndarray, tuple[int, int]]:
        """Upright RGB frames (T, H, W, 3), and the height and width that a player shows.

        Frames with a side over `max_side` are shrunk as they are decoded.
        """
        ids, frames, shown = np.asarray(frame_ids, dtype=int), np.empty(0), (0, 0)
        for frame_id, picture, shape in self.stream(ids, max_side):
            if not frames.size:
                frames, shown = np.empty((len(ids), *picture.shape), np.uint8), shape
            frames[ids == frame_id] = picture
        return frames, shown

    def __iter__(self) -> Iterator[np.ndarray]:
        """Every frame in turn, at full size."""
        return (picture for _, picture, _ in self.stream(range(len(self))))

    def stream(self, frame_ids: Iterable[int], max_side: int | None = None) -> Iterator[Shown]:
        """As `read`, one frame at a time and in rising order."""
        wanted = set(map(int, frame_ids))
        if not wanted or min(wanted) < 0 or max(wanted) >= len(self):
            raise VideoError(f'{self.path}: has only the frames 0 to {len(self) - 1}.')
        if self._images:
            yield from read_images(self._images, wanted, max_side)
            return
        left, display = set(wanted), None
        with opened(self.path, self.threads) as (container, stream):
            for frame_id, frame in decode_frames(container, stream, self._index, wanted):
                display = display or Display(frame, stream, max_side)
                yield frame_id, display.picture(frame), display.shape
                left.discard(frame_id)
                if not left:
                    return
        raise VideoError(
            f'{self.path}: frame {min(left)} cannot be decoded. Replace or re-encode the file.'
        )

    def verify(self) -> None:
        """Decode every frame, and refuse damage that a player would paint over."""
        if self._images:
            count = sum(1 for _ in self.stream(range(len(self)), max_side=1))
        else:
            with opened(self.path, self.threads) as (container, stream):
                if not self._index.is_stream:  # a broadcast stream is often cut in mid-frame
                    stream.codec_context.options = {'err_detect': 'explode'}
                count = sum(1 for _ in container.decode(stream))
                stated = stream.metadata.get('DURATION', '0').split(':')  # in Matroska
            end = sum(float(part) * 60**power for power, part in enumerate(reversed(stated)))
            start = 0 if (times := self._index.times) is None else times[0] * self._index.tick
            if start + (found := self.seconds((0, len(self) - 1))[1]) < end - 1:
                raise VideoError(
                    f'{self.path}: ends after {found:.1f} of its {end:.1f} seconds. '
                    'Replace the file, or copy it again.'
                )
        if count != len(self):
            raise VideoError(
                f'{self.path}: {count} of its {len(self)} frames decode. '
                'Replace or re-encode the file.'
            )
