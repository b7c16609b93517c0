"""A video as the feature store knows it. It is opened only when something is missing."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import batched
from typing import NamedTuple, Protocol

import numpy as np

from heart_mm.errors import VideoError
from heart_mm.io.feature_store import Arrays, FeatureStore, text_array, version_of_files
from heart_mm.io.video import Video
from heart_mm.io.video.images import frame_files
from heart_mm.io.video.reader import warn_of_flaws
from heart_mm.io.video.timeline import Timeline
from heart_mm.structures import Record, Span
from heart_mm.structures.record import HCSTVG

VERSION = 1  # part of every key: raise it with any change to the frames that a video gives
FRAMES_AT_ONCE = 16


class FrameEncoder(Protocol):
    """A frozen model that reads each frame alone."""

    @property
    def fingerprint(self) -> str:
        """All that its answers depend on."""

    @property
    def max_side(self) -> int:
        """Frames with a longer side are shrunk to it."""

    def __call__(self, frames: np.ndarray) -> Arrays:
        """(T, H, W, 3) uint8 to arrays of (T, ...)."""


class Part(NamedTuple):
    """Some key frames of one video, as a piece of work."""

    record: Record
    seconds: float  # of footage that they stand for
    missing: int  # entries that the store lacks
    encode: Callable[[], object]


class StoredVideo:
    """Known by its content, so a moved file keeps its entries and a changed one has none."""

    def __init__(self, record: Record, store: FeatureStore) -> None:
        self.record, self.path, self.store = record, record.video, store
        self._latest: tuple[object, Arrays] = None, {}  # neighbouring windows share an entry
        self._reading = VERSION, record.dataset == HCSTVG, record.fps
        self.digest = self._identify()
        facts = self.get('facts', self._facts)
        self.timeline = Timeline(facts['times'], facts['fps'].item())
        self.shape: tuple[int, int] = tuple(facts['shape'].tolist())
        self._flaws = json.loads(facts['flaws'].tobytes())
        warn_of_flaws(self.path, self._flaws)

    def __len__(self) -> int:
        return len(self.timeline.times) - 1

    @property
    def fps(self) -> float:
        return self.timeline.fps

    def seconds(self, span: Span) -> tuple[float, float]:
        return self.timeline.seconds(span)

    def read(self, key: object) -> Arrays | None:
        return self.store.read(self.digest, (self._reading, key))

    def get(self, key: object, compute: Callable[[Video], Arrays]) -> Arrays:
        if self._latest[0] != key:
            self._latest = key, self.read(key) or self._write(key, compute(self._video))
        return self._latest[1]

    @property
    def key(self) -> object:
        """Equal for videos that give the same frames."""
        return self.digest, self._reading

    def features(
        self, encoder: FrameEncoder, frames: Sequence[int], context: Sequence[int] = ()
    ) -> Arrays:
        """(len(frames), ...) arrays, of which each frame's are an entry.

        Args:
            context: offsets. The encoder then gets (T, len(context), H, W, 3): those neighbours of
                each frame, mirrored at the video's ends.
        """
        found = {i: own for i in set(frames) if (own := self.read((encoder.fingerprint, i)))}
        missing = sorted(set(frames) - found.keys())
        stream = self._around(missing, context or (0,), encoder.max_side)
        for part in batched(zip(missing, stream, strict=True), FRAMES_AT_ONCE, strict=False):
            ids, pictures = zip(*part, strict=True)
            arrays = encoder(np.array(pictures) if context else np.concat(pictures))
            for row, frame in enumerate(ids):
                own = {name: x[row] for name, x in arrays.items()}
                found[frame] = self._write((encoder.fingerprint, frame), own)
        return {name: np.stack([found[i][name] for i in frames]) for name in found[frames[0]]}

    def lacks(self, encoder: FrameEncoder, frames: Sequence[int]) -> int:
        """How many of these frames would be encoded, unless an entry is damaged."""
        keys = ((self._reading, (encoder.fingerprint, i)) for i in frames)
        return sum(not self.store.has(self.digest, key) for key in keys)

    def _around(
        self, frames: list[int], offsets: Sequence[int], max_side: int
    ) -> Iterator[list[np.ndarray]]:
        if not frames:
            return
        last, reach = len(self) - 1, max(map(abs, offsets))
        wanted = np.abs(last - np.abs(last - np.abs(np.add.outer(frames, offsets)))).clip(max=last)
        stream, held = self._video.stream(wanted.ravel(), max_side), dict[int, np.ndarray]()
        for frame, own in zip(frames, wanted.tolist(), strict=True):
            while max(own) not in held:
                number, picture, _ = next(stream)
                held[number] = picture
            yield [held[i] for i in own]
            held = {i: x for i, x in held.items() if i >= frame - reach}
        next(stream, None)  # at its end it warns of damage

    def _identify(self) -> str:
        if (pixels := self.record.pixels) is not None:
            self._files, self._version = [], []
            digest = hashlib.sha256(repr(pixels.shape).encode())
            digest.update(pixels.data)
            return digest.hexdigest()
        try:
            if not (is_folder := self.path.is_dir()) and not self.path.is_file():
                Video.of(self.record)  # it says what the path is instead
            self._files = frame_files(self.path) if is_folder else [self.path]
            self._version = version_of_files(self._files)
            return self.store.identify(self._files)
        except OSError as error:
            raise VideoError(f'{self.path}: {error.strerror}. Check the path.') from None

    @cached_property
    def _video(self) -> Video:
        return Video.of(self.record)

    def _facts(self, video: Video) -> Arrays:
        self._flaws = video.own_flaws()
        return {
            'times': video.timeline.times,
            'fps': np.array([video.fps], float),
            'shape': np.array(video.shape),
            'flaws': text_array(json.dumps(self._flaws)),
        }

    def _write(self, key: object, arrays: Arrays) -> Arrays:
        try:
            is_same = version_of_files(self._files) == self._version
        except OSError:
            is_same = False
        if not is_same:  # these would be kept under the hash of other frames
            raise VideoError(f'{self.path}: changed while it was read. Try again once it is whole.')
        self.store.write(self.digest, (self._reading, key), arrays)
        if self._video.own_flaws() not in ([], self._flaws):  # damage shows only in decoding
            self._write('facts', self._facts(self._video))
        return arrays
