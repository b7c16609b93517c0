"""Reading and writing whole files."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from heart_mm.errors import InputError

PathLike = str | os.PathLike[str]


def read_text(path: PathLike) -> str:
    try:
        return Path(path).read_text(encoding='utf-8-sig')
    except OSError as error:
        raise InputError(f'{path}: {error.strerror}. Check the path.') from None
    except UnicodeDecodeError as error:
        line = error.object.count(b'\n', 0, error.start) + 1
        raise InputError(f'{path}:{line}: not UTF-8 text. Save the file as UTF-8.') from None


def read_json(path: PathLike) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(
            f'{path}:{error.lineno}: not valid JSON ({error.msg}). Download the file again.'
        ) from None


def write_json(path: PathLike, value: Any) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(value, indent=2) + '\n')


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
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` once it is written in full."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f'.partial-{os.getpid()}-{path.name}')
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
