"""Numbers as spreadsheets write them, where a comma or a point may also group thousands."""

import math
import re

EITHER = re.compile(r'[+-]?[1-9]\d{0,2}[.,]\d{3}')  # 1,042 is about one, or over a thousand
GROUPED = re.compile(r'[+-]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?')
FRACTION = re.compile(r'[+-]?[\d.,]*?([.,])\d+(?:[eE][+-]?\d+)?')


def decimal_sign(text: str) -> str | None:
    """The one that this number shows to be in use, if it does."""
    if EITHER.fullmatch(text) or not (match := FRACTION.fullmatch(text[:100])):
        return None
    return match[1] if text.count(match[1]) == 1 else None


def read_number(text: str, decimal: str | None = None) -> float:
    """NaN if it is none. `decimal` only decides between the two readings of `EITHER`."""
    grouped = (decimal != '.' or ',' in text) and GROUPED.fullmatch(text)
    if grouped and (decimal not in (None, grouped[1]) or not EITHER.fullmatch(text)):
        text = text.replace(grouped[1], '')
    try:
        return float(text.replace(',', '.'))
    except ValueError:
        return math.nan


def as_thousands(text: str) -> int | None:
    """The larger reading of a number that has two."""
    return int(re.sub('[.,]', '', text)) if EITHER.fullmatch(text) else None
