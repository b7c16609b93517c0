from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from heart_mm.limits import MAX_SENTENCE
from heart_mm.structures.tube import Span, Tube

HCSTVG, YOUCOOK2 = 'hcstvg', 'youcook2'


@dataclass(frozen=True)
class Record:
    """One video and one sentence, with or without an answer. Every reader gives these."""

    id: str
    video: Path
    query: str
    segment: Span | None = None  # the part to search; None is the whole video
    answer: Tube | Callable[[], Tube] | None = None  # a function puts off reading a large file
    kind: str | None = None  # groups the scores
    frame_shape: tuple[int, int] | None = None  # height, width that boxes refer to, if stated
    fps: float | None = None  # if stated
    frame_count: int | None = None  # of its whole video, if stated
    dataset: str | None = None  # HCSTVG or YOUCOOK2, which protocols read in their own ways
    noun: str | None = None  # the sentence's object that the tube is of, for weak grounding
    scored_frames: tuple[int, ...] = ()  # where box accuracy needs an answer
    has_own_id: bool = True  # false if `id` is only the record's position
    origin: str = ''  # file and position, for messages
    extra: dict[str, Any] = field(default_factory=dict)
    # (T, H, W, 3) uint8 frames in memory, which `video` then only names
    pixels: np.ndarray | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.query, str) or not self.query.strip():
            raise ValueError(f'the sentence is {self.query!r}')
        if len(self.query) > MAX_SENTENCE:
            raise ValueError(
                f'the sentence has {len(self.query):,} characters, and the limit is '
                f'{MAX_SENTENCE:,}. Shorten it.'
            )

    @property
    def clip(self) -> Hashable:
        """Equal for records that ask about the same frames."""
        video = self.video if self.pixels is None else id(self.pixels)
        return video, self.segment, self.fps, self.frame_shape, self.dataset

    def tube(self) -> Tube | None:
        return self.answer() if callable(self.answer) else self.answer

    def unlabelled(self) -> Self:
        return replace(self, answer=None)
