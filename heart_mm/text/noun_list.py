"""A closed list of nouns, such as YouCook2's 67 classes."""

import os
import re
import unicodedata
from collections.abc import Sequence
from itertools import dropwhile

from heart_mm.errors import InputError
from heart_mm.io.files import PathLike, read_lines
from heart_mm.text.language import base_words

MAX_NOUN = 100  # characters
HEADERS = {'id', 'index', 'class', 'word', 'name', 'label', 'synonym', 'singular', 'plural'}
HEADER_LINES = 10
NUMBER = re.compile(r'\d[\d.e+]*')


class NounList:
    """Each class is one or more spellings, of which the first names it. Plurals need no listing.

    Args:
        classes: those, or a file with a class on each line.
    """

    def __init__(self, classes: PathLike | Sequence[str | Sequence[str]]) -> None:
        rows = _read(classes) if isinstance(classes, str | os.PathLike) else _given(classes)
        self._names: dict[tuple[str, ...], str] = {}
        spelt: dict[str, list[str]] = {}
        for origin, spellings in rows:
            name = self.name_of(spellings[0]) or spellings[0]  # a line may come twice
            for spelling in spellings:
                if len(spelling) > MAX_NOUN or not base_words(spelling):
                    raise InputError(f'{origin}: {spelling!r:.60} is not a noun. Take it out.')
                if (other := self._names.setdefault(base_words(spelling), name)) != name:
                    raise InputError(
                        f'{origin}: "{spelling}" also stands for "{other}". Keep it in one class.'
                    )
                spelt.setdefault(name, []).append(spelling)
        if not spelt:
            raise InputError(f'{classes}: no nouns. List one class on each line.')
        self.classes = [list(dict.fromkeys(spellings)) for spellings in spelt.values()]
        self.vocabulary = list(spelt)
        self._longest = max(map(len, self._names))

    def name_of(self, noun: str) -> str | None:
        return self._names.get(base_words(noun))

    def find(self, sentence: str) -> list[str]:
        """The classes that it names, in its order and with repeats. "olive oil" is not "oil"."""
        words, found, at = base_words(sentence), [], 0
        while at < len(words):
            phrases = (words[at : at + length] for length in range(self._longest, 0, -1))
            phrase = next((phrase for phrase in phrases if phrase in self._names), None)
            found += [self._names[phrase]] if phrase else []
            at += len(phrase) if phrase else 1
        return found


def _tidy(spellings: Sequence[str]) -> list[str]:
    cells = (' '.join(str(cell).lower().split()).strip('" ') for cell in spellings)
    return [unicodedata.normalize('NFC', cell) for cell in cells if cell]


def _given(classes: Sequence[str | Sequence[str]]) -> list[tuple[str, list[str]]]:
    rows = (_tidy([row] if isinstance(row, str) else row) for row in classes)
    return [(f'class {number}', row) for number, row in enumerate(rows, start=1) if row]


def _read(path: PathLike) -> list[tuple[str, list[str]]]:
    """Without any titles and header, and without the lines' numbers, as in YouCook2's file."""
    cells = (_tidy(re.split(r'[,;\t|]', line)) for line in read_lines(path))
    rows = [(f'{path}:{number}', row) for number, row in enumerate(cells, start=1) if row]
    headers = [at for at, (_, row) in enumerate(rows[:HEADER_LINES]) if _is_header(row)]
    rows = rows[headers[0] + 1 :] if headers else rows
    if any(NUMBER.fullmatch(row[0]) for _, row in rows):
        rows = list(dropwhile(lambda line: len(line[1]) == 1, rows))
        if odd := [origin for origin, row in rows if len(row) > 1 and not NUMBER.fullmatch(row[0])]:
            raise InputError(f'{odd[0]}: starts with no number, as other lines do. Give it one.')
        rows = [(origin, [x for x in row if not NUMBER.fullmatch(x)]) for origin, row in rows]
    if len(rows) == 1 and len(rows[0][1]) > 1:
        raise InputError(f'{rows[0][0]}: these would be one class. Put each on its own line.')
    return [(origin, row) for origin, row in rows if row]


def _is_header(row: list[str]) -> bool:
    """Alone, "label" or "name" may well be a thing in the videos."""
    words = {' '.join(base_words(cell)) for cell in row}
    return 'noun' in words or len(words & HEADERS) > 1
