"""Tube files to and from other tools' formats, told apart by the paths."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from heart_mm.errors import InputError
from heart_mm.io.files import PathLike, is_stream, read_lines
from heart_mm.io.formats import youcook2
from heart_mm.io.formats.coco import write_coco
from heart_mm.io.formats.mot import mot_files, read_mot, write_mot
from heart_mm.io.formats.tube_file import read_tube_file, records_from_rows, write_tube_file
from heart_mm.io.outputs import Output, made_from, writing_together
from heart_mm.io.video import Video
from heart_mm.structures import Record

SENTENCES = 'sentences.csv'
MOT_FILES = '.txt', '.zip'
FORMATS = (
    "It reads a tube file (.jsonl, .csv, .xlsx), MOT (.txt, CVAT's .zip, or a folder), and "
    "YouCook2's boxes with --sentences. Export the labels as MOT."
)


def convert(
    source: PathLike,
    out: PathLike,
    sentences: PathLike | None = None,
    overwrite: bool = False,
    videos: PathLike | None = None,
) -> list[Path]:
    """Give the files written.

    Args:
        source: a tube file, a MOT `.txt` or `.zip`, a folder of those, or YouCook2's boxes.
        out: a `.jsonl`, a COCO `.json`, a MOT `.txt` or `.zip` of one video, or a folder for MOT.
        sentences: the table that goes with MOT input, if it is not where the export puts it.
            For YouCook2 it is the `.json` of the segments' times and sentences.
        videos: the folder of YouCook2's videos. Without it, frames are the features' seconds.
        overwrite: also replace files that an earlier conversion of `source` did not leave so.
    """
    source, out = Path(source), Path(out)
    table = Path(sentences) if sentences else _table_of(source)
    is_mot = source.is_dir() or source.suffix.lower() in MOT_FILES
    if is_mot and source.exists() and not table.is_file():
        raise InputError(
            f'{table}: no such file. MOT tracks have no sentences, so give --sentences a CSV with '
            'the columns video, query and track.'
        )
    if is_youcook2 := source.suffix.lower() == table.suffix.lower() == '.json':
        records = _read_youcook2(source, table, videos)
    elif source.suffix.lower() in ('.json', '.xml') and not _is_tube_line(
        next(read_lines(source, None), '')
    ):
        raise InputError(f'{source}: is in a format that convert does not read. {FORMATS}')
    else:
        records = read_mot(source, table) if is_mot and source.exists() else read_tube_file(source)
    if not records:
        raise InputError(f'{table if is_mot else source}: no records to convert.')

    names, suffix = _names(records), '' if out.is_dir() else out.suffix.lower()
    suffix = '.jsonl' if is_stream(out) and not suffix else suffix
    if suffix not in ('.jsonl', '.json', '', *MOT_FILES):
        raise InputError(f'{out}: name a .jsonl, a COCO .json, a MOT .txt or .zip, or a folder.')
    if suffix in MOT_FILES and len(names) > 1:
        raise InputError(
            f'{out}: a MOT file holds one video, and there are {len(names)}. Name a folder.'
        )
    files = {video: [out] if suffix else mot_files(out / name) for video, name in names.items()}
    is_json = suffix.startswith('.json')
    written = [out] if is_json else [*(*paths for paths in files.values()), _table_of(out)]
    inputs = source, table if is_mot or is_youcook2 else None
    outputs = [Output(x, made_from('convert', source), inputs, overwrite) for x in written]
    with writing_together(outputs):
        if suffix == '.jsonl':
            write_tube_file(out, records)
        elif suffix == '.json':
            write_coco(records, names, out)
        else:
            write_mot(records, files, _table_of(out))
    return written


def _is_tube_line(line: str) -> bool:
    """A tube file may be named .json too."""
    with suppress(ValueError, RecursionError, InputError):
        return isinstance(row := json.loads(line), dict) and bool(
            [*records_from_rows([('', row)], Path())]
        )
    return False


def _read_youcook2(boxes: Path, segments: Path, videos: PathLike | None) -> list[Record]:
    if not videos:
        return youcook2.read_tracks(boxes, segments, youcook2.in_features(boxes.parent))
    records = youcook2.read_tracks(boxes, segments, youcook2.in_videos(videos))
    for video in {record.video for record in records}:
        Video(video)  # a frame's number needs its video's rate
    return records


def _table_of(mot: Path) -> Path:
    return mot.with_suffix('.csv') if mot.suffix and not mot.is_dir() else mot / SENTENCES


def _names(records: Sequence[Record]) -> dict[Path, str]:
    """A distinct name for each video, also where letter case does not count."""
    names, taken = {}, {'', '.', '..'}
    for video in dict.fromkeys(record.video for record in records):
        name, number = video.stem, 1
        while name.lower() in taken:
            number += 1
            name = f'{video.stem}-{number}'
        names[video] = name
        taken.add(name.lower())
    return names
