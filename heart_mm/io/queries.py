"""The ways to say what is to be grounded. Reading them needs no model, so mistakes show at once."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from heart_mm.errors import InputError, listing_problems
from heart_mm.io.files import IMAGE_SUFFIXES, PathLike, files_in
from heart_mm.io.formats.downloads import VIDEO_SUFFIXES
from heart_mm.io.formats.tube_file import SECONDS_KEY, records_from_rows, stream_tube_file
from heart_mm.structures import Record
lazy from heart_mm.io.video.memory import NAME, as_pixels, is_frames

type Frames = Any  # an array or a tensor, a PIL image, or a list of those
type Queries = PathLike | Frames | Mapping[str, Any] | Sequence[Mapping[str, Any] | Record]


def read_queries(
    inputs: Queries, sentences: str | Sequence[str] | None = None, problems: list[str] | None = None
) -> list[Record]:
    """Records without answers, from a video and sentences, a tube file, or its lines as dicts.

    Args:
        problems: gets each line that cannot be read, in place of an error. A record whose video is
            missing is then kept, for grounding to name.
    """
    records: list[Record] = []
    with nullcontext() if problems is None else listing_problems(problems):
        records = [_unanswered(record) for record in _given(inputs, sentences)]
    if not records:
        place = f'{inputs}: nothing' if isinstance(inputs, str | os.PathLike) else 'Nothing'
        nothing = f'{place} to ground. Give at least one video and sentence.'
        raise InputError('\n'.join(problems or [nothing]))
    if problems is None and (missing := [x for x in records if not _is_there(x)]):
        raise InputError(
            f'{missing[0].origin}: the video {missing[0].video} is missing. Check the path; '
            'in a tube file it is absolute, or relative to that file.'
        )
    return records


def _is_there(record: Record) -> bool:
    return record.pixels is not None or record.video.exists()


def _given(inputs: Any, sentences: str | Sequence[str] | None) -> Iterable[Record]:
    is_path = isinstance(inputs, str | os.PathLike)
    if is_path and sentences is None:
        return stream_tube_file(inputs)
    if is_path or is_frames(inputs):
        videos: list[Any] = (is_path and videos_below(inputs)) or [inputs]
    else:
        videos = [inputs] if isinstance(inputs, Mapping) else list(inputs)
        if all(isinstance(row, Record) for row in videos):
            return videos
        if all(isinstance(row, Mapping) for row in videos):
            return _from_rows(videos)
    asked = [sentences] if isinstance(sentences, str) else sentences or ()
    return _from_rows([{'video': video, 'query': query} for query in asked for video in videos])


def videos_below(path: PathLike) -> list[Path]:
    """The videos of a folder and of the folders in it. A file, or a folder of frames, has none."""
    videos = []
    for parent, folders, _ in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith('.'))
        videos += files_in(Path(parent), VIDEO_SUFFIXES)
    if videos and len(pictures := files_in(Path(path), IMAGE_SUFFIXES)) > len(videos):
        # A camera names its photographs as it does its videos.
        series = {re.sub(r'\d+', '', video.stem) for video in videos}
        own = {re.sub(r'\d+', '', picture.stem) for picture in pictures}
        if len(own) == 1 and not own & series:
            raise InputError(
                f'{path}: holds {len(pictures):,} frames, and also the video {videos[0]}. '
                'To search the frames, move that out. To search it, name it.'
            )
    return videos


def _unanswered(record: Record) -> Record:
    extra = {key: value for key, value in record.extra.items() if key != SECONDS_KEY}
    return replace(record, answer=None, extra=extra)


def _from_rows(rows: Sequence[Mapping[str, Any]]) -> list[Record]:
    converted: dict[int, np.ndarray] = {}  # sentences about the same frames share them
    pixels: dict[str, np.ndarray] = {}

    def plain(origin: str, key: str, value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if key == 'video' and not isinstance(value, str) and is_frames(value):
            if id(value) not in converted:
                converted[id(value)] = as_pixels(value)
            pixels[origin] = converted[id(value)]
            return NAME
        return list(value) if isinstance(value, tuple) else value

    named = ((f'query {number}', row) for number, row in enumerate(rows, start=1))
    given = ((at, {key: plain(at, key, x) for key, x in row.items()}) for at, row in named)
    return [replace(x, pixels=pixels.get(x.origin)) for x in records_from_rows(given, Path())]
