"""The tube file: one line for each video and sentence. See docs/tube-file.md."""

import json
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from heart_mm.errors import InputError, reject
from heart_mm.io.files import PathLike, atomic_write, is_stream, read_lines
from heart_mm.io.formats.table import TABLE_SUFFIXES, own_names, read_table
from heart_mm.io.formats.times import within_times
from heart_mm.limits import MAX_FRAME
from heart_mm.structures import Record, Span, Tube
from heart_mm.structures.record import HCSTVG, YOUCOOK2

TEXT_KEYS = ('id', 'video', 'query', 'kind')
JSON_KEYS = ('segment', 'span', 'boxes', 'score')
SURROGATE = re.compile('[\ud800-\udfff]')
QUOTES = '"\'\u2018\u2019\u201c\u201d'
NOUN_KEY = 'noun'
SECONDS_KEY = 'span_seconds'  # written beside a found span, and never read


def read_tube_file(path: PathLike, *, with_answers: bool = True) -> list[Record]:
    """Read JSON Lines or a table. Without `with_answers`, spans and boxes are not even parsed."""
    return list(stream_tube_file(path, with_answers=with_answers))


def stream_tube_file(path: PathLike, *, with_answers: bool = True) -> Iterator[Record]:
    """The same, one record at a time."""
    path = Path(path)
    is_table = path.suffix.lower() in TABLE_SUFFIXES
    rows = read_table(path, required=('video', 'query')) if is_table else _read_json_lines(path)
    located = ((f'{path}:{line}', row) for line, row in rows)
    return records_from_rows(located, path.parent, with_answers, is_table)


def records_from_rows(
    rows: Iterable[tuple[str, dict[str, Any]]],
    folder: Path,
    with_answers: bool = True,
    is_table: bool = False,
) -> Iterator[Record]:
    """From each row's place, for messages, and its content. A table's cells are all text."""
    origins: dict[str, str] = {}
    for position, (origin, row) in enumerate(rows):
        try:
            fields, extra = _split_keys(row, is_table)
            is_timed = is_table and not fields.keys() & {'segment', 'span', 'boxes'}
            if not with_answers:
                fields = {key: fields[key] for key in fields.keys() & {*TEXT_KEYS, 'segment'}}
            if is_table:
                fields |= {key: _cell(key, fields[key]) for key in fields.keys() & JSON_KEYS}
            record = _record(fields, extra, position, folder, origin)
            record = within_times(record) if is_timed and extra else record
            record = record if with_answers else replace(record, extra={}, noun=None)
        except ValueError as error:
            reject(f'{origin}: {error}')
            continue
        if record.id in origins:
            reject(
                f'{origin}: the id "{record.id}" is also at {origins[record.id]}. '
                'Give each record its own id.'
            )
            continue
        origins[record.id] = origin
        yield record


def check_tube_file_name(path: PathLike) -> None:
    if Path(path).suffix.lower() in (*TABLE_SUFFIXES, '.pkl', '.pickle'):
        raise InputError(f'{path}: predictions are written as JSON Lines. Name a .jsonl file.')


def write_tube_file(path: PathLike, records: Iterable[Record]) -> None:
    folder = folder_of(path)
    with atomic_write(path) as partial, partial.open('w', encoding='utf-8') as file:
        for record in records:
            file.write(tube_line(record, folder) + '\n')


def folder_of(path: PathLike) -> Path | None:
    """What a tube file's video paths count from. Behind a link or a pipe they are absolute."""
    return None if is_stream(path) or Path(path).is_symlink() else Path(path).parent


def tube_line(record: Record, folder: PathLike | None = '.') -> str:
    """The record as a line of a tube file in `folder`."""
    line = json.dumps(tube_row(record, folder), ensure_ascii=False)
    return line if line.isascii() else line.encode(errors='backslashreplace').decode()


def _read_json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    hint, is_begun = 'Write one JSON object on each line, or name a table .csv or .xlsx.', False
    for number, line in enumerate(read_lines(path), start=1):
        if not line.strip():
            continue
        if line.lstrip().startswith('[') and not is_begun:
            raise InputError(f'{path}: holds a JSON list, as some tools export. {hint}')
        is_begun = True
        try:
            row = json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, 'msg', 'too large')
            reject(f'{path}:{number}: not valid JSON ({reason}). {hint}')
            continue
        if isinstance(row, dict):
            yield number, row
        else:
            reject(f'{path}:{number}: not a JSON object. {hint}')


def _split_keys(row: dict[str, Any], is_table: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """The format's own keys, in any letter case, and the rest."""
    fields: dict[str, Any] = {}
    extra: dict[str, Any] = {}
    for key, value in row.items():
        name = key.strip().lower()
        if name not in TEXT_KEYS + JSON_KEYS:
            extra[key] = value
        elif name in fields:
            raise ValueError(f'"{name}" is given twice. Keep one.')
        elif value is not None:
            fields[name] = value
    # A table's header has been read so, and an empty cell must not bring in another column.
    if not is_table and (absent := [name for name in ('video', 'query') if name not in fields]):
        extra = dict(zip(own_names(extra, absent), extra.values(), strict=True))
        fields |= {name: extra.pop(name) for name in absent if name in extra}
    return fields, extra


def read_score(cell: str) -> float:
    """A score is below 1,000, so a comma in it is a spreadsheet's decimal sign."""
    return _number(cell.replace(',', '.'), '"score"')


def _cell(key: str, text: str) -> Any:
    if key == 'score':
        return read_score(text)
    try:
        return json.loads(text)
    except json.JSONDecodeError, RecursionError:
        raise ValueError(f'"{key}" is {text!r:.60}. Write it as JSON, as in a tube line.') from None


def _record(
    fields: dict[str, Any], extra: dict[str, Any], position: int, folder: Path, origin: str
) -> Record:
    video, query = _text(fields, 'video'), _text(fields, 'query')
    if not video or not query:
        raise ValueError(f'"{"query" if video else "video"}" is missing or empty. Fill it in.')
    segment = _span(fields, 'segment')
    tube = _tube(fields)
    if tube and segment and (tube.span[0] < segment[0] or tube.span[1] > segment[1]):
        raise ValueError(
            f'the span {list(tube.span)} leaves the segment {list(segment)}. '
            "Count both from the video's first frame."
        )
    return Record(
        id=_text(fields, 'id') or str(position),
        video=_path(video, folder),
        query=query,
        segment=segment,
        answer=tube,
        kind=unicodedata.normalize('NFKC', _text(fields, 'kind')).lower() or None,
        **_protocol_hints(extra),
        has_own_id=bool(_text(fields, 'id')),
        origin=origin,
        extra=extra,
    )


def _path(text: str, folder: Path) -> Path:
    """Also as a file manager copies it or a shell takes it: in quotes, as a URL, or from `~`."""
    if '\0' in text:
        raise ValueError(f'"video" is {text!r:.60}. Give a path.')
    path = folder / text.replace('\\', '/')
    if not text.startswith((*QUOTES, '~', 'file:')) or os.path.exists(path):
        return path
    text = text[1:-1] if text[0] in QUOTES and text[-1] in QUOTES else text
    if text.startswith('file:'):
        return Path.from_uri(text)
    return folder / os.path.expanduser(text.replace('\\', '/'))


def _protocol_hints(extra: dict[str, Any]) -> dict[str, Any]:
    """Keys that only some protocols and models read. They stay in `extra`, with any value."""
    given = {key.strip().lower(): value for key, value in extra.items()}
    hints: dict[str, Any] = {}
    dataset = unicodedata.normalize('NFKC', str(given.get('dataset'))).lower()
    for name in (HCSTVG, YOUCOOK2):
        if ''.join(filter(str.isalpha, dataset)).startswith(name.rstrip('2')):
            hints['dataset'] = name
    if isinstance(noun := given.get(NOUN_KEY), str) and noun.strip():
        hints['noun'] = noun.strip()
    with suppress(ValueError):
        if (fps := _number(given.get('fps'), '"fps"')) > 0:
            hints['fps'] = fps
    return hints


def stated_shape(record: Record) -> tuple[int, int] | None:
    """The picture's `height` and `width`, for a protocol that needs them."""
    given = {key.strip().lower(): value for key, value in record.extra.items()}
    with suppress(ValueError):
        height, width = (round(_number(given.get(key), key)) for key in ('height', 'width'))
        return (height, width) if min(height, width) > 0 else None
    return None


def _text(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key, '')
    if type(value) not in (str, int):
        raise ValueError(f'"{key}" is {value!r:.60}. Write it as text in double quotes.')
    if not (text := str(value)).isascii() and SURROGATE.search(text):
        hint = 'Rename the file.' if key == 'video' else 'Type it again.'
        raise ValueError(f'"{key}" is {text!a:.200}, which is not UTF-8 text. {hint}')
    return text.strip()


def _number(value: Any, what: str) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except TypeError, ValueError, OverflowError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f'{what} holds {value!r:.60}. Write a finite number, such as 12.5.')
    return number


def _frame(value: Any, what: str) -> int:
    number = _number(value, what)
    if not number.is_integer() or not 0 <= number <= MAX_FRAME:
        raise ValueError(f'{what} holds {value!r}. Give a frame number from 0 to {MAX_FRAME:,}.')
    return int(number)


def _span(fields: dict[str, Any], key: str) -> Span | None:
    if key not in fields:
        return None
    if not isinstance(fields[key], list) or len(fields[key]) != 2:
        raise ValueError(f'"{key}" is {fields[key]!r:.60}. Write [first frame, last frame].')
    first, last = (_frame(end, f'"{key}"') for end in fields[key])
    if first > last:
        raise ValueError(f'"{key}" [{first}, {last}] ends before it starts. Swap its ends.')
    return first, last


def _box(value: Any, frame: str) -> tuple[float, ...]:
    if value is None:
        return (math.nan,) * 4
    try:
        x1, y1, x2, y2 = box = tuple(map(float, value if isinstance(value, list) else ()))
    except TypeError, ValueError, OverflowError:
        hint = 'Write the four numbers [x1, y1, x2, y2], or null if it is hidden.'
    else:
        if -math.inf < x1 <= x2 < math.inf and -math.inf < y1 <= y2 < math.inf:
            return box
        hint = 'Give two corners as finite numbers, not width and height.'
    raise ValueError(f'the box of frame {frame} is {value!r:.60}. {hint}')


def _checked_boxes(given: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    boxes = {_frame(frame, 'a key of "boxes"'): _box(box, frame) for frame, box in given.items()}
    frames = sorted(boxes)
    return np.array(frames, dtype=int), np.array([boxes[frame] for frame in frames]).reshape(-1, 4)


def _plain_boxes(given: dict[str, Any]) -> tuple[np.ndarray, np.ndarray] | None:
    """The same in a quarter of the time, if they are all sound, visible and in order."""
    rows = given.values()
    if set(map(type, rows)) != {list} or set(map(len, rows)) != {4}:
        return None
    try:
        numbers = np.fromiter(map(float, given), float, len(rows))
        boxes = np.fromiter(chain.from_iterable(rows), float, 4 * len(rows)).reshape(-1, 4)
    except TypeError, ValueError, OverflowError:
        return None
    if not (numbers[0] >= 0 and numbers[-1] <= MAX_FRAME and (numbers[1:] > numbers[:-1]).all()):
        return None
    frames = numbers.astype(int)
    is_sound = np.isfinite(boxes).all() and (boxes[:, :2] <= boxes[:, 2:]).all()
    return (frames, boxes) if is_sound and (frames == numbers).all() else None


def _tube(fields: dict[str, Any]) -> Tube | None:
    span = _span(fields, 'span')
    given = fields.get('boxes', {})
    if not isinstance(given, dict):
        raise ValueError('"boxes" is not an object. Write {"40": [x1, y1, x2, y2], ...}.')
    frames, boxes = _plain_boxes(given) or _checked_boxes(given)
    if span is None and not len(frames):
        return None
    return Tube(
        span=span or (int(frames[0]), int(frames[-1])),
        frames=frames,
        boxes=boxes,
        score=_number(fields['score'], '"score"') if 'score' in fields else None,
    )


def with_noun(record: Record, noun: str) -> Record:
    """The record about that noun, also as it is written."""
    extra = {key: x for key, x in record.extra.items() if key.strip().lower() != NOUN_KEY}
    return replace(record, noun=noun, extra=extra | {NOUN_KEY: noun})


def with_shape(record: Record, shape: tuple[int, int]) -> Record:
    """Any `height` and `width` that it states become those of its new boxes."""
    sides = dict(zip(('height', 'width'), shape, strict=True))
    if stated_shape(record) in (None, shape):
        return record
    return replace(
        record, extra={k: sides.get(k.strip().lower(), x) for k, x in record.extra.items()}
    )


def tube_row(record: Record, folder: PathLike | None = '.') -> dict[str, Any]:
    video = Path(os.path.abspath(record.video))
    if folder is not None and video.is_relative_to(base := os.path.abspath(folder)):
        video = video.relative_to(base)
    row: dict[str, Any] = {
        'id': record.id,
        'video': video.as_posix(),
        'query': record.query,
        'kind': record.kind,
        'segment': record.segment and list(record.segment),
    }
    if tube := record.tube():
        boxes = [None if math.isnan(box[0]) else box for box in tube.boxes.tolist()]
        row['span'] = list(tube.span)
        row['boxes'] = dict(zip(map(str, tube.frames.tolist()), boxes, strict=True))
        row['score'] = tube.score
    return {key: value for key, value in row.items() if value is not None} | record.extra
