"""Whether records fit their videos. Loading and `check-data` apply the same rules."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
lazy from tqdm import tqdm

from heart_mm.errors import InputError, VideoError, VideoWarning
from heart_mm.structures import Record, Span, Tube
lazy from heart_mm.io.video import Video

# Annotation tools and decoders can disagree about the last frame or two of a video.
FRAME_COUNT_SLACK = 2
MOST_OVER_STATED = 1.1  # times a dataset's own count of a clip's frames


class Measures(NamedTuple):
    frames: int
    shape: tuple[int, int]
    flaws: list[str]


def segment_within(record: Record, frame_count: int, span: Span | None = None) -> Span:
    """The frames to search. `span` is a true one, which the video must hold too."""
    end = frame_count - 1
    first, last = record.segment or (0, end)
    starts, stops = span or (first, last)
    if max(first, starts) > end or max(last, stops) > end + FRAME_COUNT_SLACK:
        raise VideoError(
            f'{record.video}: ends at frame {end}, but the record goes on to frame '
            f'{max(last, stops)}. Correct the record, or replace the video.'
        )
    return first, min(last, end)


def require_boxes_fit(record: Record, tube: Tube, shape: tuple[int, int]) -> None:
    """Real boxes do cross the picture's edge. These are in another unit, or for another video."""
    height, width = shape
    given = tube.boxes[~np.isnan(tube.boxes[:, 0])]
    if len(given) and ((given[:, :2] >= (width, height)).any(axis=1).all() or given.max() <= 1):
        raise InputError(
            f'{record.origin}: the boxes do not fit the {width} x {height} picture. '
            'Give them in pixels of this video.'
        )


def check_records(records: Iterable[Record], jobs: int | None = None) -> Iterator[str]:
    by_video = defaultdict(list)
    for record in records:
        by_video[record.video, record.dataset].append(record)
    pool = ThreadPoolExecutor(jobs or os.process_cpu_count())  # FFmpeg frees the GIL
    try:
        with warnings.catch_warnings(action='ignore', category=VideoWarning):  # they are listed
            measured = pool.map(_measure, (own[0] for own in by_video.values()))
            bar = tqdm(measured, 'Decoding', len(by_video), disable=None)
            for measures, own in zip(bar, by_video.values(), strict=True):
                for record in own:
                    yield from _problems(record, measures)
    finally:
        pool.shutdown(cancel_futures=True)


def _measure(record: Record) -> Measures | VideoError:
    try:
        video = Video.of(record)
        return Measures(len(video), video.shape, video.verify())
    except VideoError as error:
        return error


def _problems(record: Record, measures: Measures | VideoError) -> Iterator[str]:
    try:
        tube = record.tube()
    except InputError as error:
        tube = None
        yield f'{record.origin}: {error}'
    shape = record.frame_shape
    if isinstance(measures, VideoError):
        yield f'{record.origin}: {measures}'
    else:
        shape = shape or measures.shape
        yield from (f'{record.origin}: {flaw}' for flaw in measures.flaws)
        try:
            segment_within(record, measures.frames, tube.span if tube else None)
        except VideoError as error:
            yield f'{record.origin}: {error}'
        if record.frame_count and measures.frames > MOST_OVER_STATED * record.frame_count:
            yield (
                f'{record.origin}: {record.video} has {measures.frames:,} frames, and its labels '
                f'count {record.frame_count:,} (img_num), so they may be of other frames. '
                "Replace it with the dataset's own clip."
            )
    if tube and (problem := _tube_problem(record, tube, shape)):
        yield problem


def _tube_problem(record: Record, tube: Tube, shape: tuple[int, int] | None) -> str | None:
    (first, last), segment = tube.span, record.segment or tube.span
    if not max(segment[0], 0) <= first <= last <= segment[1]:
        return (
            f'{record.origin}: the span {[first, last]} is not a part of the segment '
            f'{list(segment)}. Correct one of them.'
        )
    inside = tube.trimmed()
    if np.isnan(inside.boxes).all():
        return f'{record.origin}: no box inside the span. Add one.'
    height, width = shape or (np.inf, np.inf)
    try:
        require_boxes_fit(record, tube, (height, width))  # type: ignore[arg-type]
    except InputError as error:
        return str(error)
    low, high = inside.boxes[:, :2].clip(min=0), inside.boxes[:, 2:].clip(max=(width, height))
    if len(wrong := inside.frames[(high <= low).any(axis=1)]):
        return (
            f'{record.origin}: the box of frame {wrong[0]} covers none of the picture '
            f'({len(wrong)} such boxes). Correct it, or mark it as hidden.'
        )
    return None
