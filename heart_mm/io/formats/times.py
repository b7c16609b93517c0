"""A table's `start` and `end`, typed as times, as the frames to search."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace

from heart_mm.errors import VideoError
from heart_mm.io.formats.numerals import as_thousands, read_number
from heart_mm.io.formats.table import bare_name
from heart_mm.limits import MAX_FRAME
from heart_mm.structures import Record
lazy from heart_mm.io.video import Video

TIME = '(time)?(s|secs?|seconds)?'
ENDS = 'start|begin|from', 'end|stop|to'
NUMBER = r'\d*\.?\d+|\d+\.'
CLOCK = re.compile(rf'(?:(?:(\d+):)?(\d+):)?({NUMBER})')
UNITS = re.compile(rf'(?:({NUMBER})h)?(?:({NUMBER})m(?:in)?)?(?:({NUMBER})s(?:ec|ecs|econds?)?)?')


def within_times(record: Record) -> Record:
    """The record with the segment that its cells give, in time or in frames, if they do."""
    first, last = (_cell(record.extra, f'({end})frame') for end in ENDS)
    start, end = (_cell(record.extra, f'({end}){TIME}') for end in ENDS)
    if not (first or last or start or end):
        return record
    since = _seconds(*start) if start else 0
    until = _seconds(*end) if end else math.inf
    try:
        video = Video.of(record)
    except VideoError:  # whatever reads the video names it
        return record
    length = video.timeline.times[-1]
    if first or last:
        _require_one_reading(filter(None, (first, last)), len(video))
        segment = _frame(*first) if first else 0, _frame(*last) if last else len(video) - 1
        if segment[0] > segment[1]:
            raise ValueError(f'its frames {list(segment)} end before they start. Correct them.')
        return replace(record, segment=segment)
    # In a time, a point before three digits is how milliseconds are written.
    _require_one_reading((x for x in (start, end) if x and ',' in x[1]), length)
    if since >= until:
        raise ValueError(f'it starts at {since:g} s and ends at {until:g} s. Correct one of them.')
    # A spreadsheet saves 1:05 as 1:05:00.
    is_inflated = end and until > length >= until / 60 and re.search(r':\d+:00(\.0*)?$', end[1])
    if since >= length or is_inflated:
        name, text = start if start and since >= length else end or ('', '')
        raise ValueError(
            f'"{name}" is {text}, and {record.video} ends after {length:.1f} s. '
            'Write seconds, such as 65.5, or hours:minutes:seconds.'
        )
    return replace(record, segment=video.timeline.frames(since, until))


def _require_one_reading(cells: Iterable[tuple[str, str]], most: float) -> None:
    """A number such as 1,200 has decimals, unless the video is long enough for thousands too."""
    for name, text in cells:
        if (large := as_thousands(text)) and 0 < large <= most:
            raise ValueError(
                f'"{name}" is {text}, which may be {read_number(text):g} or {large}. '
                'Write one of those.'
            )


def _cell(cells: Mapping[str, str], pattern: str) -> tuple[str, str] | None:
    found = [(name, x) for name, x in cells.items() if re.fullmatch(pattern, bare_name(name))]
    if len(found) > 1:
        raise ValueError(f'"{found[0][0]}" and "{found[1][0]}" mean the same. Keep one.')
    return found[0] if found else None


def _seconds(name: str, text: str) -> float:
    plain = ''.join(unicodedata.normalize('NFKC', text).lower().split())
    if 0 <= (number := read_number(plain)) < math.inf:
        return number
    plain = plain.replace(',', '.')
    if not (match := CLOCK.fullmatch(plain) or UNITS.fullmatch(plain)):
        raise ValueError(f'"{name}" is {text!r:.60}. Write a time, such as 1:05 or 65.5.')
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return 3600 * hours + 60 * minutes + seconds


def _frame(name: str, text: str) -> int:
    number = read_number(text)
    if not (number.is_integer() and 0 <= number <= MAX_FRAME):
        raise ValueError(f'"{name}" is {text!r:.60}. Give a frame number from 0 to {MAX_FRAME:,}.')
    return int(number)
