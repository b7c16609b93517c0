"""The ways to say what is to be grounded. Reading them needs no model, so mistakes show at once."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from heart_mm.datasets.formats.tube_file import read_tube_file, records_from_rows
from heart_mm.errors import InputError
from heart_mm.files import PathLike
from heart_mm.structures import Record

Queries = PathLike | Mapping[str, Any] | Sequence[Mapping[str, Any]] | Sequence[Record]


def read_queries(inputs: Queries, sentences: str | Sequence[str] | None = None) -> list[Record]:
    """Records without answers, from a video and sentences, a tube file, or its lines as dicts."""
    if not isinstance(inputs, str | os.PathLike):
        rows: list[Any] = [inputs] if isinstance(inputs, Mapping) else list(inputs)
        records = rows if all(isinstance(row, Record) for row in rows) else _from_rows(rows)
    elif sentences is None:
        records = read_tube_file(inputs)
    else:
        sentences = [sentences] if isinstance(sentences, str) else sentences
        records = _from_rows([{'video': inputs, 'query': sentence} for sentence in sentences])
    if not records:
        raise InputError(f'{inputs}: nothing to ground. Give at least one video and sentence.')
    if missing := [record for record in records if not record.video.is_file()]:
        raise InputError(
            f'{missing[0].origin}: the video {missing[0].video} is missing. Check the path; '
            'in a tube file it is absolute, or relative to that file.'
        )
    return [record.unlabelled() for record in records]


def _from_rows(rows: Sequence[Mapping[str, Any]]) -> list[Record]:
    def plain(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return list(value) if isinstance(value, tuple) else value

    numbered = (
        (f'query {number}', {key: plain(value) for key, value in row.items()})
        for number, row in enumerate(rows, start=1)
    )
    return records_from_rows(numbered, Path())
