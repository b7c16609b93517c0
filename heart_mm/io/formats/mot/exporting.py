import json
import os
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from heart_mm.errors import InputError
from heart_mm.io.files import atomic_write
from heart_mm.io.formats.mot.matching import Exported
from heart_mm.io.formats.mot.tracks import DECIMALS, LABELS, TRACKS, checksum_of
from heart_mm.io.formats.table import write_table
from heart_mm.io.formats.tube_file import SECONDS_KEY, tube_row
from heart_mm.structures import Record, Tube

CLASS = 'object'  # without a list of classes, CVAT takes class 1 for "pedestrian"


def mot_files(folder: Path) -> list[Path]:
    """What a video gets in a folder of MOT: its tracks, their class, and CVAT's zip of the two."""
    return [folder / TRACKS, folder / LABELS, zip_of(folder)]


def zip_of(folder: Path) -> Path:
    return folder.with_name(f'{folder.name}.zip')


def write_mot(records: Sequence[Record], files: Mapping[Path, Sequence[Path]], table: Path) -> None:
    """`files` gives each video's `mot_files`, or its one text or zip."""
    lines: dict[Path, list[tuple[int, int, str]]] = {video: [] for video in files}
    numbers, rows = _track_numbers(records), []
    for position, record in enumerate(records):
        cells = tube_row(replace(record, answer=None, extra={}), table.parent)
        cells['tracks'] = Path(os.path.relpath(files[record.video][0], table.parent)).as_posix()
        cells['track'] = ''
        if tube := record.tube():
            lines[record.video] += _lines(record, tube, numbers[position])
            cells |= {'track': numbers[position], 'score': tube.score}
        cells['extra'] = {k: x for k, x in record.extra.items() if k != SECONDS_KEY} or None
        cells['exported'] = tube and Exported.of(tube, numbers[position]).as_cell()
        as_text = {k: x if isinstance(x, str) else json.dumps(x) for k, x in cells.items()}
        rows.append({key: text for key, text in as_text.items() if cells[key] is not None})
    texts = {video: ''.join(line for *_, line in sorted(own)) for video, own in lines.items()}
    sums = {video: checksum_of([text]) for video, text in texts.items()}
    rows = [row | {'checksum': sums[x.video]} for row, x in zip(rows, records, strict=True)]
    for video, text in texts.items():
        contents = {TRACKS: text, LABELS: f'{CLASS}\n'}
        for position, path in enumerate(files[video]):
            with atomic_write(path) as partial:
                if path.suffix.lower() == '.zip':
                    _write_zip(partial, contents)
                else:
                    partial.write_text(contents[LABELS if position else TRACKS])
    write_table(table, rows)


def _write_zip(path: Path, contents: Mapping[str, str]) -> None:
    with zipfile.ZipFile(path, 'w') as archive:
        for name, text in contents.items():
            archive.writestr(name, text, zipfile.ZIP_DEFLATED)


def _track_numbers(records: Sequence[Record]) -> dict[int, int]:
    """By position. Each video's count from 1 in the order of appearance, which CVAT then keeps."""
    starts = defaultdict(list)
    for position, record in enumerate(records):
        if tube := record.tube():
            starts[record.video].append((tube.span[0], position))
    return {at: n for own in starts.values() for n, (_, at) in enumerate(sorted(own), start=1)}


def _lines(record: Record, tube: Tube, track: int) -> Iterator[tuple[int, int, str]]:
    frames, boxes = tube.dense()
    visible = np.flatnonzero(~np.isnan(boxes[:, 0]))
    if not len(visible):
        raise InputError(f'{record.origin}: no box inside the span, so no track. Add one.')
    # A hidden end of the span gets a line to ignore, so that the span comes back whole.
    for at in np.union1d(visible, [0, len(frames) - 1]):
        nearest = at.clip(visible[0], visible[-1])
        box = np.r_[boxes[nearest, :2], boxes[nearest, 2:] - boxes[nearest, :2]]
        numbers = ','.join(np.format_float_positional(x, DECIMALS, trim='-') for x in box)
        shown = int(at == nearest)
        yield frames[at], track, f'{frames[at] + 1},{track},{numbers},{shown},1,{shown}\n'
