"""The zero-shot grounder on the feature store. Nothing here needs torch until a frame is new."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Self

import numpy as np

from heart_mm.io.feature_store import Arrays, FeatureStore
from heart_mm.io.opencv import require_opencv
from heart_mm.io.stored_video import StoredVideo
from heart_mm.io.video import Video
from heart_mm.models.grounders.zero_shot.candidates import (
    VERSION,
    Candidates,
    Detect,
    EncodedClip,
    find_candidates,
    joined,
    longest_gap,
)
from heart_mm.models.grounders.zero_shot.queries import QueryEncoder
from heart_mm.models.grounders.zero_shot.text_side import TextSide
from heart_mm.models.grounders.zero_shot.tubes import WINDOW, TubeFinder
from heart_mm.structures import Record, Span, Tube
from heart_mm.text.typography import typed_plainly
lazy from heart_mm.models.grounders.zero_shot.model import LinkedDetector

BLOCK = 16  # key frames in an entry of the store
KEPT_SENTENCES = 4096


@dataclass(frozen=True)
class Block:
    """Key frames that are stored together, as `find_candidates` takes them."""

    stops: tuple[int, ...]
    length: int

    @property
    def frames(self) -> int:
        """Those that it stands for, up to the next block."""
        return self.stops[-1] - self.stops[1] + (self.stops[-1] == self.stops[-2])


@dataclass
class ZeroShotSearcher:
    """A `Searcher`.

    Args:
        encoder: a hash of all that `detect` depends on.
        max_side: frames with a longer side are shrunk to it.
    """

    finder: TubeFinder
    queries: QueryEncoder
    presence_gain: float
    detect: Detect
    encoder: str
    max_side: int | None
    store: FeatureStore
    batch_size: int = 128
    follows_nouns: bool = False
    window: int = WINDOW

    @classmethod
    def of(cls, model: LinkedDetector, text: TextSide, max_side: int | None) -> Self:
        gain, encoder = model.presence_gain.item(), f'{text.digest} {model.precision}'
        store = FeatureStore.default()
        return cls(model.finder, text.queries(), gain, model.detect, encoder, max_side, store)

    def __post_init__(self) -> None:
        self._embed: Callable[[str], np.ndarray] = lru_cache(KEPT_SENTENCES)(
            lambda sentence: self.queries(typed_plainly(sentence))
        )

    @property
    def fingerprint(self) -> str:
        parts = self.encoder, self.max_side, vars(self.finder)
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def prepare(self, query: Record) -> Record:
        self._embed(query.query)
        return query

    def open(self, query: Record) -> StoredVideo:
        return StoredVideo(query, self.store)

    def encode(self, video: StoredVideo, frames: Span) -> EncodedClip:
        blocks = self.blocks(video, frames)
        keys = np.array([*block.stops[1:-1] for block in blocks])
        kept = slice(keys.searchsorted(frames[0]), keys.searchsorted(frames[1], 'right'))
        found = joined([self.candidates(video, block) for block in blocks], kept)
        return EncodedClip(frames, video.record.frame_shape or video.shape, keys[kept], found)

    def search(self, clips: Sequence[tuple[EncodedClip, Sequence[Record]]]) -> list[list[Tube]]:
        asking = defaultdict(list)
        for number, (_, queries) in enumerate(clips):
            for sentence in {query.query for query in queries}:
                asking[sentence].append(number)
        tubes: dict[tuple[int, str], Tube] = {}
        for sentence, numbers in asking.items():
            own = [clips[number][0] for number in numbers]
            found = self.finder(own, self._embed(sentence), self.presence_gain)
            tubes |= {(n, sentence): tube for n, tube in zip(numbers, found, strict=True)}
        return [[tubes[n, x.query] for x in queries] for n, (_, queries) in enumerate(clips)]

    def blocks(self, video: StoredVideo, frames: Span) -> list[Block]:
        """Those that hold the key frames of these frames."""
        grid = self.finder.grid(len(video), video.fps, frames)
        first, end = grid.searchsorted(frames[0]), grid.searchsorted(frames[1], 'right')
        length, blocks = longest_gap(grid), []
        for start in range(first // BLOCK * BLOCK, end, BLOCK):
            places = np.arange(start - 1, min(start + BLOCK, len(grid)) + 1)
            blocks.append(Block(tuple(grid.take(places, mode='clip').tolist()), length))
        return blocks

    def is_stored(self, video: StoredVideo, block: Block) -> bool:
        return video.read(self._key(block)) is not None

    def candidates(self, video: StoredVideo, block: Block) -> Candidates:
        return Candidates(**video.get(self._key(block), partial(self._compute, block)))

    def _key(self, block: Block) -> object:
        return VERSION, self.encoder, self.max_side, block.stops, block.length

    def _compute(self, block: Block, video: Video) -> Arrays:
        require_opencv()
        stream = video.stream(range(block.stops[0], block.stops[-1] + 1), self.max_side)
        pictures = (picture for _, picture, _ in stream)
        return find_candidates(pictures, block.stops, block.length, self.detect)._asdict()
