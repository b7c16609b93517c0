"""Finding the files of a downloaded dataset, however its archives were unpacked."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from heart_mm.errors import InputError

VIDEO_SUFFIXES = ('.mp4', '.mkv', '.webm', '.avi', '.mov')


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


@contextmanager
def expecting(layout: str, origin: str) -> Iterator[None]:
    """Report a JSON value that lacks a dataset's layout as the user's problem, with its place."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        reason = f'{error} is missing' if isinstance(error, KeyError) else str(error)
        raise InputError(
            f'{origin}: not in the layout of {layout} ({reason}). Use the file as downloaded.'
        ) from None
