from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import av
import numpy as np

from heart_mm.errors import VideoError
from heart_mm.io.video.decoding import decode_frames
from heart_mm.io.video.display import Display
from heart_mm.io.video.index import Index, decoded, read_index
from heart_mm.io.video.tone import Levels, frames_to_measure, has_colour, is_grey_format, levels_of


class VideoFile:
    """The frames of a file. One that does not decode shows the frame before it, as in a player."""

    def __init__(self, path: Path, version: tuple[int, ...], threads: int = 1) -> None:
        self.path, self.version, self.threads = path, version, threads
        self._first_index = read_index(path, *version)
        self.timeline, self.clock = self.index.timeline, self.index.clock
        self.shape = self.index.geometry.shape

    @property
    def index(self) -> Index:
        return self._first_index.checked or self._first_index

    def pictures(self, wanted: np.ndarray, max_side: int | None) -> Iterator[np.ndarray]:
        geometry = self.index.geometry
        levels = _levels(self.path, self.version) if geometry.may_be_deep_grey else None
        return map(Display(geometry, max_side, levels).picture, self.frames(wanted))

    def frames(self, wanted: np.ndarray) -> Iterator[av.VideoFrame]:
        """Of those rising numbers. Whenever a quick way fails, a surer one goes on from there."""
        for attempt in range(3):
            index = decoded(self.path, self._first_index) if attempt else self.index
            sources = deque(_stand_ins(index, wanted).tolist())
            found = decode_frames(self.path, index, np.unique(sources), self.threads, attempt == 2)
            for number, frame in found:
                if number != sources[0]:
                    break
                while sources and sources[0] == number:
                    sources.popleft()
                    yield frame
                if not sources:
                    return
            wanted = wanted[-len(sources) :]
        raise VideoError(
            f'{self.path}: frame {wanted[0]} cannot be decoded. Replace or re-encode the file.'
        )

    def check(self) -> None:
        decoded(self.path, self._first_index)

    def damaged_frames(self) -> list[int]:
        index = self.index
        # A recording often stops in the middle of its last packet.
        ends = np.argsort(index.packets)[-1:] if index.packets is not None else ()
        return sorted({*index.missing, *(x for x in index.concealed if x not in ends)})

    @property
    def cut_off(self) -> str | None:
        return self.index.cut_off


def _stand_ins(index: Index, wanted: np.ndarray) -> np.ndarray:
    if not index.missing:
        return wanted
    whole = np.setdiff1d(np.arange(len(index.timeline.times) - 1), index.missing)
    return whole[(whole.searchsorted(wanted, 'right') - 1).clip(min=0)]


@lru_cache(maxsize=4096)
def _levels(path: Path, version: tuple[int, ...]) -> Levels | None:
    """None for a video in colour."""
    video, is_coloured = VideoFile(path, version), False

    def greys() -> Iterator[np.ndarray]:
        nonlocal is_coloured
        for frame in video.frames(frames_to_measure(len(video.timeline.times) - 1)):
            yield frame.to_ndarray(format='gray16le')
            if is_coloured := _is_coloured(frame):
                return

    levels = levels_of(greys())
    return None if is_coloured else levels


def _is_coloured(frame: av.VideoFrame) -> bool:
    return not is_grey_format(frame) and has_colour(frame.to_ndarray(format='rgb48le'))
