"""The tracks of a MOT file, or of CVAT's zip of one.

A line is: frame from 1, track, left, top, width, height, confidence, class, visibility.
Confidence 0 marks a box to ignore. Visibility 0 does not: CVAT writes it for any occlusion.
"""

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
from heart_mm.limits import MAX_FRAME, MAX_UNPACKED
from heart_mm.structures import Tube

TRACKS, LABELS = 'gt/gt.txt', 'gt/labels.txt'
UNTRACKED = -1
DECIMALS = 6
HIDDEN = (math.nan,) * 4
LONGEST_SPELT_GAP = 10_000  # frames; the ends of a longer one stand for all of it

type Track = dict[int, tuple[float, ...]]  # corners by frame from 0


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
    is_begun = False
    for number, line in enumerate(lines_of(path), start=1):
        separator = next((x for x in ';\t,|' if x in line.strip()), None)
        cells = [x.strip(' "\n').replace(',', '.') for x in line.strip().split(separator)]
        while cells and not cells[-1]:
            cells.pop()
        if (
            not cells
            or cells[0].startswith('#')
            or not (is_begun or re.match(r'[\d.+-]|$', cells[0]))
        ):
            continue  # a comment, a title or a header
        values, is_begun = [_number(cell) for cell in cells], True  # a class may be a word
        is_sound = (
            len(values) >= 6 and all(abs(x) < 1e9 for x in values[:6]) and min(values[4:6]) >= 0
        )
        if not (
            is_sound
            and values[0].is_integer()
            and values[1].is_integer()
            and 1 <= values[0] <= MAX_FRAME
        ):
            raise InputError(
                f'{path}:{number}: not a MOT line. Write frame (from 1), track, left, top, width, '
                'height.'
            )
        yield number, values


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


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
