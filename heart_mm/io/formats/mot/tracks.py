"""The tracks of a MOT file, or of CVAT's zip of one.

A line is: frame from 1, track, left, top, width, height, confidence, class, visibility.
Confidence 0 marks a box to ignore. Visibility 0 does not: CVAT writes it for any occlusion.
"""

import csv
import math
import re
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from heart_mm.errors import InputError
from heart_mm.io.files import read_lines
from heart_mm.io.formats.numerals import as_thousands, decimal_sign, read_number
from heart_mm.limits import MAX_FRAME, MAX_UNPACKED
from heart_mm.structures import Tube

TRACKS, LABELS = 'gt/gt.txt', 'gt/labels.txt'
UNTRACKED = -1
COLUMNS = (  # with their bounds
    ('frame', 1, MAX_FRAME),
    *((name, -1e9, 1e9) for name in ('track', 'left', 'top')),
    *((name, 0, 1e9) for name in ('width', 'height')),
)
QUOTED = re.compile('"[^"]*"')
DECIMALS = 6
HIDDEN = (math.nan,) * 4
LONGEST_SPELT_GAP = 10_000  # frames; the ends of a longer one stand for all of it

type Track = dict[int, tuple[float, ...]]  # corners by frame from 0
type Row = tuple[int, str | None, list[str]]  # a line's number, its separator and its cells


class MotFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.tracks: dict[int, Track] = defaultdict(dict)
        self.ignored: set[int] = set()  # tracks with a box to ignore
        self.occluded: set[tuple[int, int]] = set()  # tracks and frames
        is_crowded = False
        for number, values in _rows(path):
            frame, track, (left, top, width, height) = (
                int(values[0]) - 1,
                int(values[1]),
                values[2:6],
            )
            is_ignored = values[6:7] == [0]
            is_occluded = values[8:] == [0]  # a tenth number would make it a place in the world
            if frame in self.tracks[track] and track != UNTRACKED:
                raise InputError(
                    f'{path}:{number}: a second box of track {track} on frame {frame + 1}. '
                    'Keep one.'
                )
            is_crowded |= frame in self.tracks[track]
            self.ignored |= {track} if is_ignored else set()
            self.occluded |= {(track, frame)} if is_occluded else set()
            if not is_ignored:
                self.tracks[track][frame] = left, top, left + width, top + height
            elif is_occluded:  # as a hidden end of a span is written
                self.tracks[track][frame] = HIDDEN
        self.tracks = {
            number: track
            for number, track in sorted(self.tracks.items())
            if visible(track) and not (number == UNTRACKED and is_crowded)
        }


def visible(track: Track) -> Track:
    return {frame: box for frame, box in sorted(track.items()) if not math.isnan(box[0])}


def tube_of(track: Track) -> Tube:
    """Frames that the track skips are hidden."""
    given = np.array(sorted(track))
    frames = np.union1d(given, np.r_[given[:-1] + 1, given[1:] - 1])
    if given[-1] - given[0] - len(given) < LONGEST_SPELT_GAP:
        frames = np.arange(given[0], given[-1] + 1)
    boxes = np.array([track.get(frame, HIDDEN) for frame in frames.tolist()]).round(DECIMALS)
    return Tube((int(given[0]), int(given[-1])), frames, boxes)


def _rows(path: Path) -> Iterator[tuple[int, list[float]]]:
    rows = list(_cells(path))
    decimal = _decimal_sign(rows)
    for number, _, cells in rows:
        if not decimal and (either := [x for x in cells[:6] if ',' in x and as_thousands(x)]):
            raise InputError(
                f'{path}:{number}: the comma in {either[0]} may be a decimal sign or group '
                'thousands. Write decimals with a point, and thousands with no sign.'
            )
        values = [read_number(cell, decimal) for cell in cells]  # a class may be a word
        if problem := _problem(cells, values):
            raise InputError(
                f'{path}:{number}: not a MOT line ({problem}). Write frame (from 1), track, left, '
                'top, width, height.'
            )
        yield number, values


def _decimal_sign(rows: list[Row]) -> str | None:
    """The file's, unless its numbers leave that open."""
    if not any(',' in x for *_, cells in rows for x in cells):
        return '.'
    shown = {decimal_sign(x) for *_, cells in rows for x in cells} - {None}
    if not shown and rows[0][1] == ';':  # as spreadsheets with a decimal comma save it
        return ','
    return shown.pop() if len(shown) == 1 else None


def _cells(path: Path) -> Iterator[Row]:
    is_begun = False
    for number, line in enumerate(map(str.strip, lines_of(path)), start=1):
        bare = QUOTED.sub('', line) or line
        separator = next((x for x in ';\t,|' if x in bare), None)
        if separator and bare != line:
            start = line[: csv.field_size_limit()]
            cells = next(csv.reader([start], delimiter=separator, skipinitialspace=True))
        else:
            cells = line.split(separator)
        cells = [x.strip(' "') for x in cells]
        while cells and not cells[-1]:
            cells.pop()
        is_comment = not cells or cells[0].startswith('#')
        if not is_comment and (is_begun or re.match(r'[\d.+-]|$', cells[0])):  # nor a header
            is_begun = True
            yield number, separator, cells


def _problem(cells: list[str], values: list[float]) -> str | None:
    if len(values) < len(COLUMNS):
        return f'it has {len(values)} of {len(COLUMNS)} values'
    for (name, least, most), cell, value in zip(COLUMNS, cells, values, strict=False):
        if not least <= value <= most or (name in ('frame', 'track') and not value.is_integer()):
            return f'its {name} is {cell!r:.60}'
    return None


def checksum_of(lines: Iterable[str]) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    return f'x{zlib.crc32("".join(lines).encode()):08x}'


def lines_of(path: Path) -> Iterable[str]:
    if path.suffix.lower() != '.zip':
        return read_lines(path)
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
            found = [x for x in archive.infolist() if PurePosixPath(x.filename).name == 'gt.txt']
            if len(found) != 1 or found[0].file_size > MAX_UNPACKED:
                raise InputError(
                    f'{path}: does not hold one {TRACKS} of up to {MAX_UNPACKED:,} bytes. '
                    'Export each task on its own, as MOT 1.1.'
                )
            return list(read_lines(archive.extract(found[0], folder)))
    except zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError:
        raise InputError(f'{path}: damaged, or no zip. Download it again.') from None
