import json
import re
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from heart_mm.errors import InputError, InputWarning
from heart_mm.io.formats.mot.exporting import zip_of
from heart_mm.io.formats.mot.matching import (
    SAME_OBJECT,
    Exported,
    conflict,
    continuity,
    is_like,
    match_tracks,
)
from heart_mm.io.formats.mot.tracks import (
    HIDDEN,
    TRACKS,
    UNTRACKED,
    MotFile,
    Track,
    checksum_of,
    lines_of,
    tube_of,
    visible,
)
from heart_mm.io.formats.table import read_table
from heart_mm.io.formats.tube_file import read_score, records_from_rows
from heart_mm.structures import Record

OWN_COLUMNS = 'tracks', 'track', 'score', 'extra', 'exported', 'checksum'


@dataclass
class Sentence:
    record: Record
    numbers: list[int]  # of its tracks
    score: float | None
    exported: Exported | None

    @classmethod
    def of(cls, record: Record, cells: Mapping[str, str]) -> Self:
        try:
            record = replace(record, extra=record.extra | json.loads(cells.get('extra', '{}')))
            listed = re.split(r'(?:[,;+&/\s]|and)+', cells.get('track', '').strip('[]() '))
            numbers = [int(re.sub(r'\.0*$', '', x)) for x in listed if x]
            score = read_score(cells['score']) if 'score' in cells else None
            exported = Exported.from_cell(cells['exported']) if 'exported' in cells else None
        except ValueError, TypeError, OverflowError, RecursionError:
            raise InputError(
                f'{record.origin}: "track" holds whole numbers such as 1 or 1,2, "score" a number '
                'and "extra" a JSON object, and "exported" is as it was written. Correct the cell.'
            ) from None
        return cls(record, list(dict.fromkeys(numbers)), score, exported)


def read_mot(source: Path, table: Path) -> list[Record]:
    """The table's sentences, each with its tracks in the file `source`, or below that folder."""
    rows = [
        (f'{table}:{line}', row) for line, row in read_table(table, ('video', 'query', 'track'))
    ]
    own = [_take(row, OWN_COLUMNS) for _, row in rows]
    records = list(records_from_rows(rows, table.parent, is_table=True))
    if source.is_file() and len({record.video for record in records}) > 1:
        raise InputError(
            f"{table}: lists several videos, and {source} holds one video's tracks. Give the "
            "folder that holds them all, with each zip under its video's name."
        )
    by_file, sentences, find = defaultdict(list), [], cache(_file_of)
    for record, cells in zip(records, own, strict=True):
        sentences.append(sentence := Sentence.of(record, cells))
        if sentence.numbers:
            place = record.video, cells.get('tracks'), cells.get('checksum'), source
            try:
                by_file[source if source.is_file() else find(*place)].append(sentence)
            except InputError as error:
                raise InputError(f'{record.origin}: {error}') from None
    for path, asking in by_file.items():
        first = asking[0].record
        if other := next((x.record for x in asking if x.record.video != first.video), None):
            raise InputError(
                f'{other.origin}: {other.video} and {first.video} would both read {path}. '
                'Name the MOT file of each video in a column "tracks".'
            )
        _answer(asking, MotFile(path))
    return [sentence.record for sentence in sentences]


def _take(row: dict[str, Any], names: Sequence[str]) -> dict[str, str]:
    return {key.lower(): row.pop(key) for key in list(row) if key.lower() in names}


def _file_of(video: Path, stated: str | None, checksum: str | None, folder: Path) -> Path:
    """Of an export's text and zip, the one that has been corrected."""
    name = video.parent.name if video.name == 'img1' else video.stem
    names = [stated.replace('\\', '/')] if stated else [f'{name}/{TRACKS}', f'{name}.txt']
    paths = [folder / x for x in names]
    paths += [zip_of(paths[0].parents[1])] * names[0].endswith(f'/{TRACKS}')
    if not (found := [path for path in paths if path.is_file()]):
        raise InputError(
            f'{" and ".join(map(str, paths))}: no such file. Name the MOT file of this video in a '
            'column "tracks".'
        )
    sums = {checksum_of(lines_of(path)): path for path in found} if len(found) > 1 else {}
    if len(changed := [path for own, path in sums.items() if own != checksum]) > 1:
        raise InputError(f'{changed[0]} and {changed[1]} differ. Keep the one that is right.')
    return (changed or found)[0]


def _answer(sentences: Sequence[Sentence], file: MotFile) -> None:
    # A cell that someone has changed is taken as it stands.
    unchanged = {
        x.record.origin: x.exported
        for x in sentences
        if x.exported and x.numbers == [x.exported.track]
    }
    named = {*x.numbers for x in sentences if x.record.origin not in unchanged}
    free = {
        number: track for number, track in file.tracks.items() if number not in {*named, UNTRACKED}
    }
    # A changed cell may also name the track of a sentence that keeps its own.
    free |= {
        x.track: file.tracks[x.track]
        for x in unchanged.values()
        if x.track in named and x.track in file.tracks and is_like(x, file.tracks[x.track])
    }
    matched = match_tracks(unchanged, free, file.path) if unchanged else {}
    used = named | {*numbers for numbers in matched.values()}
    for sentence in sentences:
        record = sentence.record
        sentence.numbers = matched.get(record.origin, sentence.numbers)
        track = _joined(sentence, file)
        for number in file.tracks.keys() - used:
            if continuity(visible(track), visible(file.tracks[number])) >= SAME_OBJECT:
                _warn(
                    f'{record.origin}: track {number} goes on from its tube. If it is the same '
                    'object, add it to the cell "track", as in 1,2.'
                )
        tube = replace(tube_of(track), score=sentence.score)
        segment = record.segment
        if segment:  # a corrected track may have grown
            segment = min(segment[0], tube.span[0]), max(segment[1], tube.span[1])
        sentence.record = replace(record, answer=tube, segment=segment)
    if unchanged and (spare := sorted(file.tracks.keys() - used)):
        _warn(
            f'{file.path}: no sentence has the tracks {spare!r:.200}. To keep one, give it a row.'
        )


def _joined(sentence: Sentence, file: MotFile) -> Track:
    whole: Track = {}
    origin = sentence.record.origin
    for number in sentence.numbers:
        if number in file.ignored and number not in file.tracks:
            raise InputError(
                f'{origin}: every box of track {number} in {file.path} has confidence 0, which '
                'marks it as one to ignore. Name another track, or give it the confidence 1.'
            )
        if number not in file.tracks:
            raise InputError(
                f'{origin}: {file.path} has no track {number}. Give one of '
                f'{list(file.tracks)!r:.200}, or leave the cell empty.'
            )
        track = dict(file.tracks[number])
        if exported := sentence.exported:  # a tool gives back a hidden end as an occluded box
            ends = set(exported.sample.span) - set(exported.sample.frames.tolist())
            track |= {frame: HIDDEN for frame in ends if (number, frame) in file.occluded}
        if frame := conflict(visible(whole), visible(track)):
            raise InputError(
                f'{origin}: the tracks {sentence.numbers} are in different places on frame '
                f'{frame}, so they are not one object. Keep those that the sentence means.'
            )
        whole = track | whole | visible(track) | visible(whole)
    if not visible(whole):
        raise InputError(f'{origin}: its track in {file.path} has no box. Empty the cell "track".')
    return whole


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=1)
