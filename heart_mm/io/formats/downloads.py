"""Finding the files of a downloaded dataset, however its archives were unpacked."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from heart_mm.errors import InputError, reject
from heart_mm.io.files import PathLike, read_json

VIDEO_SUFFIXES = tuple(
    '.mp4 .mkv .webm .avi .mov .m4v .mpg .mpeg .ts .mts .m2ts .wmv .flv .ogv .3gp .mxf .gif'.split()  # noqa: SIM905
)


def files_by_stem(folder: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """Every such file below `folder`, by its name without the extension."""
    found: dict[str, Path] = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders.sort()
        for name in sorted(names):
            stem, suffix = os.path.splitext(name)
            if suffix.lower() in suffixes:
                found.setdefault(stem, Path(parent, name))
    return found


def read_annotations(path: PathLike) -> list[Any] | dict[str, Any]:
    if Path(path).suffix == '.cache':
        raise InputError(
            f"{path}: STCAT's caches are pickles, and loading one can run code. "
            'Give the JSON file that it was made from.'
        )
    content = read_json(path)
    if not isinstance(content, list | dict):
        raise InputError(f"{path}: holds no records. Give the dataset's annotation file.")
    return content


@contextmanager
def expecting(layout: str, origin: str) -> Iterator[None]:
    """Report a JSON value that lacks a dataset's layout as the user's problem, with its place."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        reason = f'{error} is missing' if isinstance(error, KeyError) else str(error)
        reject(f'{origin}: not in the layout of {layout} ({reason}). Use the file as downloaded.')
