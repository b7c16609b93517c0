"""Rows of a CSV file or a workbook, as people and spreadsheets save it."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from heart_mm.errors import InputError, reject
from heart_mm.io.files import PathLike, atomic_write, read_lines
from heart_mm.io.formats.workbook import read_sheets

WORKBOOKS, OTHER_WORKBOOKS = ('.xlsx', '.xlsm'), ('.xls', '.xlsb', '.ods', '.numbers')
TABLE_SUFFIXES = '.csv', '.tsv', *WORKBOOKS, *OTHER_WORKBOOKS
SEPARATORS = ',;\t|'
HEADER_SEARCH_LINES = 50
# A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads it.
FORMULA, GUARD = re.compile(r"^(?='*[=+\-@])"), re.compile(r"^'(?='*[=+\-@])")
# A column's other names, without spaces or punctuation. They count where it is absent, and the
# first group that matches wins.
OTHER_NAMES = frozendict(
    video=(
        re.compile('(video|clip|file)?(path|file|filename)|videos'),
        re.compile('(video|clip)(name)?'),
    ),
    query=(
        re.compile('sentences?|queries|(query|search)text|(referring)?expression'),
        re.compile('captions?|text|description|prompt|question|phrase'),
    ),
    track=(re.compile('track(id|number)'),),
)

type Row = tuple[int, list[str]]  # a line's number and its cells


def read_table(path: PathLike, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number and the filled cells of each row below the header."""
    suffix = Path(path).suffix.lower()
    if suffix in OTHER_WORKBOOKS:
        raise InputError(f'{path}: this kind of workbook is not read. Save it as .xlsx or .csv.')
    rows = _sheet_rows(path, required) if suffix in WORKBOOKS else _text_rows(path, required)
    header_line, header = next(rows)
    named = [column.lower() for column in header if column]
    if repeated := {column for column in named if named.count(column) > 1}:
        raise InputError(f'{path}:{header_line}: two columns are "{repeated.pop()}". Rename one.')
    try:
        columns = own_names(header, required)
    except ValueError as error:
        raise InputError(f'{path}:{header_line}: {error}') from None
    for line, cells in rows:
        pairs = zip(columns, cells, strict=False)
        filled = {name: GUARD.sub('', cell) for name, cell in pairs if name and cell}
        if filled and cells != header:  # joined files repeat their header
            yield line, filled


def own_names(columns: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """The columns, of which any that stands for a `wanted` one gets that name."""
    names = list(columns)
    for name in (x for x in wanted if x not in map(bare_name, names)):
        found = next(filter(None, (_matching(x, names) for x in OTHER_NAMES[name])), [])
        if len(found) > 1:
            raise ValueError(
                f'"{found[0]}" and "{found[1]}" could both be the {name}. Name one "{name}".'
            )
        names = [name if column in found else column for column in names]
    return [bare_name(column) if bare_name(column) in wanted else column for column in names]


def bare_name(column: str) -> str:
    return re.sub(r'[\W_]', '', column.lower())


def _matching(pattern: re.Pattern[str], columns: Iterable[str]) -> list[str]:
    return [column for column in columns if pattern.fullmatch(bare_name(column))]


def write_table(path: PathLike, rows: Sequence[Mapping[str, str]]) -> None:
    """For a spreadsheet, which needs the byte-order mark, and must take every cell as text."""
    columns = list(dict.fromkeys([*row for row in rows]))
    with atomic_write(path) as partial, partial.open('w', encoding='utf-8-sig', newline='') as file:
        # Quoted, so that no choice of separator can start a cell in mid-sentence.
        writer = csv.DictWriter(file, columns, quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows({key: FORMULA.sub("'", x) for key, x in row.items()} for row in rows)


def _is_header(cells: Sequence[str], required: Sequence[str]) -> bool:
    names = [bare_name(cell) for cell in cells if len(cell) < 100]
    return all(x in names or any(_matching(y, names) for y in OTHER_NAMES[x]) for x in required)


def _no_header(path: PathLike, required: Sequence[str]) -> InputError:
    return InputError(
        f'{path}: no header in the first {HEADER_SEARCH_LINES} lines. '
        f'Start the table with the line: {",".join(required)}'
    )


def _sheet_rows(path: PathLike, required: Sequence[str]) -> Iterator[Row]:
    """From the header on, of the one sheet that has it."""
    tables: dict[str, list[Row]] = {}
    for title, rows in read_sheets(path).items():
        found = [_is_header(cells, required) for _, cells in rows[:HEADER_SEARCH_LINES]]
        if any(found):
            tables[title] = rows[found.index(True) :]
    if not tables:
        raise _no_header(path, required)
    filled = [title for title, rows in tables.items() if len(rows) > 1] or list(tables)[:1]
    if len(filled) > 1:
        raise InputError(f'{path}: the sheets {filled} each hold a table. Join them, or keep one.')
    return iter(tables[filled[0]])


def _text_rows(path: PathLike, required: Sequence[str]) -> Iterator[Row]:
    """From the header on."""
    lines = list(read_lines(path))
    done, separator, header = _find_header(path, lines, required)
    yield done, header
    while done < len(lines):
        start = done + 1
        following = (lines[i] for i in range(done, len(lines)))
        reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells, done = next(reader), done + reader.line_num
        except csv.Error as error:
            cells, done = lines[done].split(separator), start
            # As in `"Stop" sign`, the quotes may be the text's own.
            if any(x.count('"') % 2 or len(x) > csv.field_size_limit() for x in cells):
                reject(f'{path}:{start}: not valid CSV ({error}). Check its quotes.')
                continue
            cells = [re.sub(r'^"([^"]*)"$', r'\1', cell.strip()) for cell in cells]
        cells = [cell.strip() for cell in cells]
        if any(cells[len(header) :]):
            reject(
                f'{path}:{start}: {len(cells)} cells under {len(header)} columns. '
                f'Put double quotes around text that holds {separator!r}.'
            )
        else:
            yield start, cells


def _find_header(
    path: PathLike, lines: list[str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:HEADER_SEARCH_LINES], start=1):
        for separator in SEPARATORS:
            start = line[: csv.field_size_limit()]
            cells = next(csv.reader([start], delimiter=separator, skipinitialspace=True))
            if _is_header(cells, required):
                return number, separator, [cell.strip() for cell in cells]
    raise _no_header(path, required)
