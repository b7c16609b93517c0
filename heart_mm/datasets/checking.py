"""Every problem of some records and their videos."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from heart_mm.datasets.fit import require_boxes_fit, segment_within
from heart_mm.datasets.video import Video
from heart_mm.errors import InputError, VideoError
from heart_mm.structures import Record, Tube

Measures = tuple[int, tuple[int, int]] | VideoError  # a video's frames and its shape


def check_records(records: Iterable[Record], jobs: int | None = None) -> Iterator[str]:
    by_video = defaultdict(list)
    for record in records:
        by_video[record.video].append(record)
    pool = ThreadPoolExecutor(jobs or os.process_cpu_count())  # FFmpeg frees the GIL
    try:
        measured = tqdm(pool.map(_measure, by_video), 'Decoding', len(by_video), disable=None)
        for measures, own in zip(measured, by_video.values(), strict=True):
            for record in own:
                yield from _problems(record, measures)
    finally:
        pool.shutdown(cancel_futures=True)


def _measure(path: Path) -> Measures:
    try:
        video = Video(path)
        video.verify()
        return len(video), video.shape
    except VideoError as error:
        return error


def _problems(record: Record, measures: Measures) -> Iterator[str]:
    try:
        tube = record.tube()
    except InputError as error:
        tube = None
        yield f'{record.origin}: {error}'
    shape = record.frame_shape
    if isinstance(measures, VideoError):
        yield f'{record.origin}: {measures}'
    else:
        shape = shape or measures[1]
        try:
            segment_within(record, measures[0], tube.span if tube else None)
        except VideoError as error:
            yield f'{record.origin}: {error}'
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
