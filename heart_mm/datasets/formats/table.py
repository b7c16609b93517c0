"""Rows of a CSV file, as people and spreadsheets save it."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence

from heart_mm.errors import InputError, reject
from heart_mm.files import PathLike, read_lines, replacing

SEPARATORS = ',;\t|'
HEADER_SEARCH_LINES = 50
# A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads it.
FORMULA, GUARD = re.compile(r"^(?='*[=+\-@])"), re.compile(r"^'(?='*[=+\-@])")


def read_table(path: PathLike, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number and the filled cells of each row below the header."""
    lines = list(read_lines(path))
    header_line, separator, columns = _find_header(path, lines, required)
    named = [column.lower() for column in columns if column]
    if repeated := {column for column in named if named.count(column) > 1}:
        raise InputError(f'{path}:{header_line}: two columns are "{repeated.pop()}". Rename one.')

    rows = csv.reader(lines[header_line:], delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells[len(columns) :]):
                reject(
                    f'{path}:{line}: {len(cells)} cells under {len(columns)} columns. '
                    f'Put double quotes around text that holds {separator!r}.'
                )
            filled = {
                name: GUARD.sub('', cell)
                for name, cell in zip(columns, cells, strict=False)
                if name and cell
            }
            if filled and cells != columns:  # joined files repeat their header
                yield line, filled
            line = header_line + rows.line_num + 1
    except csv.Error as error:
        raise InputError(f'{path}:{line}: not valid CSV ({error}). Check its quotes.') from None


def write_table(path: PathLike, rows: Sequence[Mapping[str, str]]) -> None:
    """For a spreadsheet, which needs the byte-order mark, and must take every cell as text."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with replacing(path) as partial, partial.open('w', encoding='utf-8-sig', newline='') as file:
        # Quoted, so that no choice of separator can start a cell in mid-sentence.
        writer = csv.DictWriter(file, columns, quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows({key: FORMULA.sub("'", x) for key, x in row.items()} for row in rows)


def _find_header(
    path: PathLike, lines: list[str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:HEADER_SEARCH_LINES], start=1):
        for separator in SEPARATORS:
            start = line[: csv.field_size_limit()]
            cells = next(csv.reader([start], delimiter=separator, skipinitialspace=True))
            columns = [cell.strip() for cell in cells]
            if {column.lower() for column in columns}.issuperset(required):
                return number, separator, columns
    raise InputError(
        f'{path}: no header in the first {HEADER_SEARCH_LINES} lines. '
        f'Start the table with the line: {",".join(required)}'
    )
