"""MOT text, as annotation tools read and write it, with a table of sentences beside it.

A line is: frame from 1, track, left, top, width, height, confidence, class, visibility.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from heart_mm.datasets.formats.table import read_table, write_table
from heart_mm.datasets.formats.tube_file import SECONDS_KEY, read_score, records_from_rows, tube_row
from heart_mm.errors import InputError
from heart_mm.files import read_lines, replacing
from heart_mm.limits import MAX_FRAME
from heart_mm.structures import Record, Tube

DECIMALS = 6
Track = dict[int, list[float]]  # corners by frame from 0; NaN where hidden


def write_mot(records: Sequence[Record], files: Mapping[Path, Path], table: Path) -> None:
    """`files` gives the text file of each video."""
    lines: dict[Path, list[tuple[int, int, str]]] = {path: [] for path in files.values()}
    tracks: dict[Path, int] = defaultdict(int)
    rows = []
    for record in records:
        path, tube = files[record.video], record.tube()
        cells = tube_row(replace(record, answer=None, extra={}), table.parent)
        cells['tracks'] = Path(os.path.relpath(path, table.parent)).as_posix()
        cells['track'] = ''
        if tube:
            tracks[path] += 1
            lines[path] += _lines(record, tube, tracks[path])
            cells |= {'track': tracks[path], 'score': tube.score}
        cells['extra'] = {k: x for k, x in record.extra.items() if k != SECONDS_KEY} or None
        as_text = {k: x if isinstance(x, str) else json.dumps(x) for k, x in cells.items()}
        rows.append({key: text for key, text in as_text.items() if cells[key] is not None})
    for path, own in lines.items():
        with replacing(path) as partial:
            partial.write_text(''.join(line for *_, line in sorted(own)))
    write_table(table, rows)


def _lines(record: Record, tube: Tube, track: int) -> Iterator[tuple[int, int, str]]:
    frames, boxes = tube.dense()
    visible = np.flatnonzero(~np.isnan(boxes[:, 0]))
    if not len(visible):
        raise InputError(f'{record.origin}: no box inside the span, so no track. Add one.')
    # A hidden end of the span gets a line with no visibility, so that the span comes back whole.
    for at in np.union1d(visible, [0, len(frames) - 1]):
        nearest = at.clip(visible[0], visible[-1])
        box = np.r_[boxes[nearest, :2], boxes[nearest, 2:] - boxes[nearest, :2]]
        numbers = ','.join(np.format_float_positional(x, DECIMALS, trim='-') for x in box)
        shown = int(at == nearest)
        yield frames[at], track, f'{frames[at] + 1},{track},{numbers},{shown},1,{shown}\n'


def read_mot(source: Path, table: Path) -> list[Record]:
    """The table's sentences, each with its `track` in the file `source`, or below that folder."""
    read = cache(_read_tracks)
    rows = [
        (f'{table}:{line}', row) for line, row in read_table(table, ('video', 'query', 'track'))
    ]
    own = [_take(row, ('tracks', 'track', 'score', 'extra')) for _, row in rows]
    records = []
    bare = records_from_rows(rows, table.parent, is_table=True)
    for record, cells in zip(bare, own, strict=True):
        path = source if source.is_file() else _file_of(record, cells, source)
        try:
            extra = record.extra | json.loads(cells.get('extra', '{}'))
            track = float(cells['track']) if 'track' in cells else None
            score = read_score(cells['score']) if 'score' in cells else None
        except ValueError, TypeError:
            raise InputError(
                f'{record.origin}: "track" and "score" are numbers, and "extra" is a JSON object. '
                'Correct the cell.'
            ) from None
        if track is not None and track not in read(path):
            raise InputError(
                f'{record.origin}: {path} has no track {cells["track"]}. Give one of '
                f'{[int(x) for x in read(path)]!r:.200}, or leave the cell empty.'
            )
        tube = None if track is None else replace(_tube(read(path)[track]), score=score)
        segment = record.segment
        if tube and segment:  # a corrected track may have grown
            segment = min(segment[0], tube.span[0]), max(segment[1], tube.span[1])
        records.append(replace(record, answer=tube, extra=extra, segment=segment))
    if source.is_file() and len({record.video for record in records}) > 1:
        raise InputError(
            f"{table}: lists several videos, and {source} holds one video's tracks. "
            'Give the folder that holds all their files.'
        )
    return records


def _take(row: dict[str, Any], names: Sequence[str]) -> dict[str, str]:
    return {key.lower(): row.pop(key) for key in list(row) if key.lower() in names}


def _file_of(record: Record, cells: Mapping[str, str], folder: Path) -> Path:
    name = record.video.parent.name if record.video.name == 'img1' else record.video.stem
    stated = [cells['tracks'].replace('\\', '/')] if 'tracks' in cells else []
    paths = [folder / x for x in stated or (f'{name}/gt/gt.txt', f'{name}.txt')]
    if not (path := next((path for path in paths if path.is_file()), None)):
        raise InputError(
            f'{record.origin}: {" and ".join(map(str, paths))}: no such file. Name the MOT file of '
            'this video in a column "tracks".'
        )
    return path


def _read_tracks(path: Path) -> dict[float, Track]:
    tracks: dict[float, Track] = defaultdict(dict)
    for number, line in enumerate(read_lines(path), start=1):
        separator = next((x for x in ';\t,' if x in line.strip()), None)
        cells = [x.strip(' "\n').replace(',', '.') for x in line.strip().split(separator)]
        while cells and not cells[-1]:
            cells.pop()
        if not cells or (not tracks and not re.match(r'[\d.+-]|$', cells[0])):  # a header
            continue
        try:
            frame, track, left, top, width, height, *rest = values = list(map(float, cells))
            is_sound = np.isfinite(values[:6]).all() and min(width, height) >= 0
        except ValueError:
            is_sound = False
        if not is_sound or not frame.is_integer() or not 1 <= frame <= MAX_FRAME:
            raise InputError(
                f'{path}:{number}: not a MOT line. Write frame (from 1), track, left, top, width, '
                'height.'
            )
        if int(frame) - 1 in tracks[track]:
            raise InputError(
                f'{path}:{number}: a second box of track {track:g} on frame {frame:g}. Keep one.'
            )
        is_hidden = len(rest) == 3 and rest[2] == 0  # four more would be places in the world
        corners = [np.nan] * 4 if is_hidden else [left, top, left + width, top + height]
        tracks[track][int(frame) - 1] = corners
    return dict(tracks)


def _tube(track: Track) -> Tube:
    """Frames that the track skips are hidden."""
    first, last = min(track), max(track)
    frames = range(first, last + 1)
    boxes = np.array([track.get(frame, [np.nan] * 4) for frame in frames]).round(DECIMALS)
    return Tube.from_track(first, boxes)
