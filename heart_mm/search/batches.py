"""Grounding many queries into a file, so that an interruption costs only the clip in hand."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from heart_mm import __version__
from heart_mm.io.feature_store import version_of_files
from heart_mm.io.files import PathLike, atomic_write
from heart_mm.io.formats.tube_file import folder_of, tube_line
from heart_mm.io.outputs import Output
from heart_mm.search.answers import Answer, Answerer
from heart_mm.search.ranking import ranked
from heart_mm.structures import Record


def ground_into(
    out: PathLike | Output,
    answerer: Answerer,
    records: list[Record],
    is_ranked: bool = False,
) -> list[str]:
    """Write the records' tubes to `out`, and return the errors of those that got none.

    Finished lines gather in a tube file beside it, from which the same job goes on.

    Args:
        is_ranked: order each sentence's lines by score.
    """
    out = out if isinstance(out, Output) else Output(out, 'ground')
    folder, name = folder_of(out.path), f'{out.target.stem:.100}.unfinished'
    journal = out.target.with_name(f'{name}-{_job_name(records, answerer)}.jsonl')
    errors: dict[str, str] = {}
    with out.held(), _appending(journal) as file:
        done = _read_journal(file)
        left = [record for record in records if record.id not in done]
        for answers in answerer.answers(left):
            for _, record, error in answers:
                if error:
                    errors[record.id] = error
                else:
                    tube = record.tube()
                    done[record.id] = file.tell(), (tube and tube.score) or 0.0
                    file.write(f'{tube_line(record, folder)}\n'.encode())
            file.flush()

        if is_ranked:
            records = ranked(records, lambda record: done.get(record.id, (0, None))[1])
        with out.writing() as path, atomic_write(path) as partial, partial.open('wb') as whole:
            for record in records:
                if record.id in done:
                    file.seek(done[record.id][0])
                    whole.write(file.readline())
                else:
                    whole.write(f'{tube_line(record, folder)}\n'.encode())
        file.truncate(0)
    return [errors[record.id] for record in records if record.id in errors]


def ground_to_stream(
    stream: BinaryIO,
    answerer: Answerer,
    records: list[Record],
    is_ranked: bool = False,
    keep: bool = False,
    folder: PathLike | None = '.',
) -> tuple[list[str], list[Record]]:
    """Write each line once all before it are known. Gives the errors, and with `keep` all."""
    waiting: dict[int, Answer] = {}
    errors, kept, written = [], [], 0
    for answers in answerer.answers(records):
        waiting |= {answer.position: answer for answer in answers}
        while written in waiting:
            _, record, error = waiting.pop(written)
            written += 1
            errors += [error] if error else []
            kept += [record] if keep or is_ranked else []
            if not is_ranked:
                stream.write(f'{tube_line(record, folder)}\n'.encode())
        stream.flush()
    if is_ranked:
        stream.writelines(f'{tube_line(record, folder)}\n'.encode() for record in ranked(kept))
    return errors, kept


@contextmanager
def _appending(path: Path) -> Iterator[BinaryIO]:
    """An empty file is removed."""
    try:
        with path.open('a+b') as file:
            yield file
    finally:
        if path.exists() and not path.stat().st_size:
            path.unlink()


def _job_name(records: list[Record], answerer: Answerer) -> str:
    digest = hashlib.sha256(
        repr((__version__, answerer.searcher.fingerprint, answerer.window)).encode()
    )
    for record in records:
        version = version_of_files([record.video]) if os.path.exists(record.video) else None
        digest.update(repr((tube_line(record, None), version)).encode())
    return digest.hexdigest()[:8]


def _read_journal(file: BinaryIO) -> dict[str, tuple[int, float]]:
    """Each finished id's offset and score. A line that a kill cut short is dropped."""
    done, offset = {}, file.seek(0)
    for line in file:
        try:
            row = json.loads(line[: line.index(b'\n')])
        except ValueError:
            break
        done[row['id']], offset = (offset, row['score']), offset + len(line)
    file.truncate(file.seek(offset))
    return done
