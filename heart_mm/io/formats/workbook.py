"""The cells of an .xlsx file, as the text that its author typed."""

import datetime
import warnings
import zipfile
from contextlib import closing
from typing import Any

lazy from openpyxl import load_workbook

from heart_mm.errors import InputError
from heart_mm.io.files import PathLike
from heart_mm.limits import MAX_UNPACKED


def read_sheets(path: PathLike) -> dict[str, list[tuple[int, list[str]]]]:
    """Each visible sheet's filled rows, with their numbers. A formula gives its saved value."""
    try:
        with zipfile.ZipFile(path) as archive:
            if (
                sum(x.file_size for x in archive.infolist() if x.filename.endswith('.xml'))
                > MAX_UNPACKED
            ):
                raise InputError(
                    f'{path}: unpacks to over {MAX_UNPACKED:,} bytes. Save it as .csv.'
                )
        with (
            warnings.catch_warnings(
                action='ignore'
            ),  # of styles and extensions that it passes over
            closing(load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            return {x.title: _rows(x) for x in book.worksheets if x.sheet_state == 'visible'}
    except FileNotFoundError as error:
        raise InputError(f'{path}: {error.strerror}. Check the path.') from None
    except InputError:
        raise
    except Exception:  # a damaged workbook can raise nearly anything
        raise InputError(
            f'{path}: damaged, locked by a password, or no workbook. Save it again as .xlsx.'
        ) from None


def _rows(sheet: Any) -> list[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs state too small a range
    rows = ([_text(cell) for cell in row] for row in sheet.iter_rows())
    return [(number, cells) for number, cells in enumerate(rows, start=1) if any(cells)]


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        # Typing 1:05 stores an hour and five minutes, and shows 1:05.
        shows_seconds = 's' in cell.number_format.lower() or seconds
        return f'{minutes // 60:.0f}:{minutes % 60:02.0f}' + f':{seconds:06.3f}' * bool(
            shows_seconds
        )
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return '' if value is None else str(value).replace('_x000D_', '').strip()
