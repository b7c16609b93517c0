"""The benchmark's tube files: the real sets, their halves, and what is made of their clips.

A name is a set with changes, as in `outdoor.poor.seen`.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from benchmarks.real.cameras import CAMERAS
from heart_mm.io.formats.tube_file import read_tube_file, write_tube_file
from heart_mm.io.video import Video, write_video
from heart_mm.structures import Record, Tube

JOINED_PAIRS = 20
UNSEEN_SHARE = 3  # one group in this many of each class


def tube_file(name: str, data: Path, folder: Path) -> Path:
    """Made on first use, from the sets in `data`."""
    base, _, change = name.rpartition('.')
    if not base:
        return data / f'{name}.jsonl'
    if not (path := folder / f'{name}.jsonl').exists():
        records, videos = read_tube_file(tube_file(base, data, folder)), folder / name
        if change in CAMERAS:
            records = [_filmed(record, change, videos) for record in records]
        elif change in ('after', 'beside'):
            records = [*_joined(*pair, change, videos) for pair in _pairs(records)]
        else:
            unseen = _unseen_groups(records)
            records = [x for x in records if (x.extra['group'] in unseen) == (change == 'unseen')]
        write_tube_file(path, records)
    return path


def _by_class(records: list[Record]) -> list[list[Record]]:
    classes = defaultdict(list)
    for record in records:
        classes[record.extra['label']].append(record)
    return list(classes.values())


def _unseen_groups(records: list[Record]) -> set[str]:
    groups = (sorted({x.extra['group'] for x in own}) for own in _by_class(records))
    return {*own[1::UNSEEN_SHARE] for own in groups}


def _filmed(record: Record, kind: str, videos: Path) -> Record:
    video, camera, rng = Video.of(record), CAMERAS[kind], np.random.default_rng(0)
    if not (path := videos / record.video.name).exists():
        write_video(path, (camera(frame, rng) for frame in video), video.fps, camera.crf)
    return replace(record, video=path)


def _pairs(records: list[Record]) -> Iterator[tuple[Record, Record]]:
    """Of two classes, each pair in a random order."""
    rng, classes = np.random.default_rng(0), _by_class(records)
    for _ in range(min(JOINED_PAIRS, *map(len, classes))):
        first, second = (classes[i] for i in rng.choice(len(classes), 2, replace=False))
        yield first.pop(rng.integers(len(first))), second.pop(rng.integers(len(second)))


def _joined(first: Record, second: Record, how: str, videos: Path) -> list[Record]:
    """One video of both, and each one's record in it. Beside a longer clip, one's end is held."""
    one, other = (list(Video.of(record)) for record in (first, second))
    path, fps = videos / f'{first.video.stem}+{second.video.name}', Video.of(first).fps
    if how == 'after':
        length, later, right = len(one) + len(other), len(one), 0
        write_video(path, chain(one, other), fps)
    else:
        length, later, right = max(len(one), len(other)), 0, one[0].shape[1]
        held = (clip + clip[-1:] * (length - len(clip)) for clip in (one, other))
        write_video(path, map(np.hstack, zip(*held, strict=True)), fps)
    tube = second.tube()
    assert tube
    span, boxes = (tube.span[0] + later, tube.span[1] + later), tube.boxes + np.tile([right, 0], 2)
    moved = replace(second, answer=Tube(span, tube.frames + later, boxes))
    return [replace(x, video=path, segment=(0, length - 1)) for x in (first, moved)]
