"""Answering queries with any `Searcher`: by clip, window by window, and around mistakes."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from heart_mm.errors import InputError, VideoError
from heart_mm.io.formats.tube_file import SECONDS_KEY, with_shape
from heart_mm.io.validation import segment_within
from heart_mm.search.searcher import Footage, Searcher
from heart_mm.search.windows import BestChain, windows_of
from heart_mm.structures import Record, Span, Tube

LONGEST_WAIT = 1.0  # seconds of encoding, after which a batch is searched however small it is


class Answer(NamedTuple):
    position: int
    record: Record
    error: str | None = None


@dataclass
class _Clip:
    """Every query about one segment of one video, by position."""

    asked: dict[int, Record]
    video: Footage = field(init=False)
    segment: Span = field(init=False)
    chains: dict[int, BestChain] = field(default_factory=dict)
    failed: list[Answer] = field(default_factory=list)


class _Window(NamedTuple):
    clip: _Clip
    frames: Span
    encoded: Any
    positions: Sequence[int]


@dataclass
class Answerer:
    """A searcher, and how it is to be run.

    Args:
        window: seconds. A segment of over twice this length is searched in windows of it. 0 never
            does that. By default it is the model's own.
        keep_going: an `Answer` holds what is wrong with its query, in place of an error.
        on_progress: is told each share of the work that has just been done.
    """

    searcher: Searcher[Any, Any]
    window: float | None = None
    keep_going: bool = False
    on_progress: Callable[[float], object] = lambda share: None

    def __post_init__(self) -> None:
        if self.window is not None and not 0 <= self.window < math.inf:
            raise InputError(f'The window is {self.window} seconds. Give a length, or 0 for none.')

    def answers(self, records: Sequence[Record]) -> Iterator[list[Answer]]:
        """Each clip's answers, soon after they are found."""
        grouped: dict[Any, _Clip] = {}
        for position, record in enumerate(records):
            grouped.setdefault(record.clip, _Clip({})).asked[position] = record
        clips, share = list(grouped.values())[::-1], 1 / max(1, len(grouped))
        grouped.clear()  # a finished clip's tubes must be free to go

        batch: list[_Window] = []
        encoded: list[_Clip] = []
        pairs, began = 0, time.monotonic()
        while clips:
            windows = self._open(clip := clips.pop())
            steps: Sequence[Span | None] = windows or [None]
            for frames in steps:
                if frames and (window := self._encode(clip, frames, list(clip.asked))):
                    batch.append(window)
                    pairs += len(window.positions)
                is_last = frames == steps[-1]
                encoded += [clip] * is_last
                is_due = time.monotonic() - began > LONGEST_WAIT or (is_last and not clips)
                if pairs >= self.searcher.batch_size or is_due:
                    for (own, span, _, _), position, tube in self._search(batch):
                        own.chains[position].add(span, tube.trimmed())
                    yield from map(self._finish, encoded)
                    batch, encoded, pairs, began = [], [], 0, time.monotonic()
                self.on_progress(share / len(steps))

    def _open(self, clip: _Clip) -> list[Span]:
        for position, record in list(clip.asked.items()):
            try:
                clip.asked[position] = self.searcher.prepare(record)
            except InputError as error:
                self._fail(clip, [position], error)
        if not (first := next(iter(clip.asked.values()), None)):
            return []
        try:
            clip.video = self.searcher.open(first)
            clip.segment = segment_within(first, len(clip.video))
        except VideoError as error:
            self._fail(clip, list(clip.asked), error)
            return []
        window = self.searcher.window
        if self.window is not None:
            wanted = self.window * (first.fps or clip.video.fps)
            window = max(2, round(wanted)) if wanted else len(clip.video)
        clip.chains = {position: BestChain(clip.segment, window) for position in clip.asked}
        return windows_of(clip.segment, window)

    def _encode(self, clip: _Clip, frames: Span, positions: list[int]) -> _Window | None:
        try:
            if positions:
                return _Window(clip, frames, self.searcher.encode(clip.video, frames), positions)
        except VideoError as error:
            self._fail(clip, positions, error)
        return None

    def _search(self, windows: list[_Window]) -> list[tuple[_Window, int, Tube]]:
        """After an error, smaller and smaller parts are tried, to find what is to blame."""
        windows = [
            x._replace(positions=[i for i in x.positions if i in x.clip.asked]) for x in windows
        ]
        windows = [window for window in windows if window.positions]
        try:
            asked = [(x.encoded, [x.clip.asked[i] for i in x.positions]) for x in windows]
            found = zip(windows, self.searcher.search(asked), strict=True)
            return [
                (x, *pair) for x, tubes in found for pair in zip(x.positions, tubes, strict=True)
            ]
        except InputError as error:
            if not self.keep_going:
                raise
            first, *others = windows
            if not others and (isinstance(error, VideoError) or len(first.positions) == 1):
                self._fail(first.clip, first.positions, error)
                return []
        halves = batched(first.positions, -(-len(first.positions) // 2), strict=False)
        parts = windows if others else [first._replace(positions=half) for half in halves]
        return [*self._search([part]) for part in parts]

    def _finish(self, clip: _Clip) -> list[Answer]:
        answers = []
        for position, record in list(clip.asked.items()):
            tube = clip.chains[position].tube()
            if frames := clip.chains[position].window_to_retry():
                window = self._encode(clip, frames, [position])
                if not window or not (again := self._search([window])):
                    continue
                tube = again[0][2].trimmed()
            if math.isfinite(tube.score or 0) and not np.isinf(tube.boxes).any():
                answers.append(Answer(position, _answered(record, tube, clip)))
            else:
                problem = "The model's answer is not a finite number. Use another checkpoint."
                self._fail(clip, [position], InputError(problem))
        return clip.failed + answers

    def _fail(self, clip: _Clip, positions: Sequence[int], error: InputError) -> None:
        if not self.keep_going:
            raise error
        for position in positions:
            record = clip.asked.pop(position)
            message = f'{record.origin}: {str(error).removeprefix(f"{record.origin}: ")}'
            clip.failed.append(Answer(position, record, message))


def _answered(record: Record, tube: Tube, clip: _Clip) -> Record:
    """With boxes to a hundredth of a pixel."""
    extra = record.extra | {SECONDS_KEY: [round(x, 3) for x in clip.video.seconds(tube.span)]}
    record = replace(
        record, segment=clip.segment, answer=replace(tube, boxes=tube.boxes.round(2)), extra=extra
    )
    return with_shape(record, record.frame_shape or clip.video.shape)
