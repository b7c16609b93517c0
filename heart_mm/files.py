"""Reading and writing whole files."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from heart_mm.errors import InputError
from heart_mm.limits import MAX_LINE

PathLike = str | os.PathLike[str]
PARTIAL = '.partial-'
UNDECODED = re.compile('[\udc80-\udcff]')  # what `surrogateescape` makes of a stray byte


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Such files of one folder, without hidden ones, in an order that puts 2 before 10."""

    def order(path: Path) -> list[Any]:
        parts = re.split(r'(\d+)', path.name.lower())
        return [int(part) if at % 2 else part for at, part in enumerate(parts)]

    paths = (path for path in sorted(folder.iterdir()) if not path.name.startswith('.'))
    return sorted((path for path in paths if path.suffix.lower() in suffixes), key=order)


def version_of(path: PathLike) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def read_lines(path: PathLike, limit: int | None = MAX_LINE) -> Iterator[str]:
    try:
        with open(path, encoding='utf-8-sig', errors='surrogateescape') as file:
            for number, line in enumerate(iter(lambda: file.readline(limit or -1), ''), start=1):
                if len(line) == limit:
                    raise InputError(
                        f'{path}:{number}: a line of over {limit:,} characters. '
                        'Write one record on each line, with boxes on fewer frames.'
                    )
                if not line.isascii() and UNDECODED.search(line):
                    raise InputError(f'{path}:{number}: not UTF-8 text. Save the file as UTF-8.')
                yield line
    except OSError as error:
        raise InputError(f'{path}: {error.strerror}. Check the path.') from None


def read_json(path: PathLike) -> Any:
    try:
        return json.loads(''.join(read_lines(path, limit=None)))
    except json.JSONDecodeError as error:
        raise InputError(
            f'{path}:{error.lineno}: not valid JSON ({error.msg}). Download the file again.'
        ) from None


def write_json(path: PathLike, value: Any, indent: int | None = 2) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(value, indent=indent) + '\n')


def claim(folder: Path, settings: dict[str, Any]) -> None:
    """Record a job's settings. Resuming under others would report the earlier run as the new one.

    A folder in which nothing was saved is free for any job.
    """
    path = folder / 'settings.json'
    is_used = path.exists() and any(folder.rglob('*.pth'))
    if is_used and read_json(path) != json.loads(json.dumps(settings)):
        raise InputError(f'{folder} holds a run with other settings. Give another --work-dir.')
    write_json(path, settings)


def require_other_file(out: PathLike, *inputs: PathLike | None) -> None:
    """Before any work: an output must not be a folder, or replace what it is made from."""
    path = Path(out)
    if path.is_dir():
        raise InputError(f'{out} is a folder. Name a file.')
    if path.exists() and any(x and Path(x).exists() and path.samefile(x) for x in inputs):
        raise InputError(f'{out} is also an input, which it would replace. Name another file.')
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f'{out}: cannot be written below {folder}. Name another place.')


@contextmanager
def replacing(path: PathLike, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` once it is written in full.

    Args:
        durable: first wait until it is on the disk, so that a power cut leaves one of the two.
    """
    path = Path(path)
    partial = path.with_name(f'{PARTIAL}{os.getpid()}-{path.name}')
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        if durable:
            with partial.open('r+b') as file:  # Windows syncs only what is open to write
                os.fsync(file)
        partial.replace(path)
    except OSError as error:
        raise InputError(
            f'{path}: cannot be written ({error.strerror}). Any earlier file of that name is '
            'whole. Make room or name another place.'
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()
