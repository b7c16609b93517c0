"""Reading and writing whole files."""

import json
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from heart_mm.errors import InputError, reject
from heart_mm.limits import MAX_LINE

PathLike = str | os.PathLike[str]
IMAGE_SUFFIXES = '.jpg', '.jpeg', '.png', '.bmp', '.webp', '.tif', '.tiff'
PARTIAL = '.partial-'
DESCRIPTOR = re.compile(r'/dev/(stdout|stderr|fd/\d+)|/proc/\w+/fd/\d+')
UNDECODED = re.compile('[\udc80-\udcff]')  # what `surrogateescape` makes of a stray byte


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Such files of one folder, without hidden ones, in an order that puts 2 before 10."""

    def order(path: Path) -> list[Any]:
        parts = re.split(r'(\d+)', path.name.lower())
        return [int(part) if at % 2 else part for at, part in enumerate(parts)]

    paths = (path for path in sorted(folder.iterdir()) if not path.name.startswith('.'))
    return sorted((path for path in paths if path.suffix.lower() in suffixes), key=order)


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
                    problem = f'{path}:{number}: not UTF-8 text. Save the file as UTF-8.'
                    if '\0' in line:  # nor is any other line
                        raise InputError(problem)
                    reject(problem)
                    line = '\n'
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
    with atomic_write(path) as partial:
        partial.write_text(json.dumps(value, indent=indent) + '\n')


def is_stream(path: PathLike) -> bool:
    """A pipe or a device, which is written to and cannot be replaced."""
    is_special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return is_special or bool(DESCRIPTOR.fullmatch(os.path.abspath(path)))


@contextmanager
def atomic_write(path: PathLike, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` once it is written in full.

    A link, a pipe or a device is written through. Whether a file may go is for `Output` to say.

    Args:
        durable: first wait until it is on the disk, so that a power cut leaves one of the two.
    """
    name = f'{PARTIAL}{os.getpid()}-{threading.get_native_id()}{Path(path).suffix}'
    target = None if is_stream(path) else Path(os.path.realpath(path))
    partial = target.with_name(name) if target else Path(tempfile.mkdtemp(), name)
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        if target is None:
            with partial.open('rb') as whole, open(path, 'ab') as stream:
                shutil.copyfileobj(whole, stream)
            return
        if durable:
            with partial.open('r+b') as file:  # Windows syncs only what is open to write
                os.fsync(file)
        with suppress(OSError):
            shutil.copymode(target, partial)  # a private file stays private
        partial.replace(target)
    except OSError as error:
        raise InputError(
            f'{path}: cannot be written ({error.strerror}). Any earlier file of that name is '
            'whole. Make room or name another place.'
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()
        if target is None:
            shutil.rmtree(partial.parent, ignore_errors=True)
