"""Errors that a user can mend. The command line shows their message and no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class InputError(Exception):
    """A mistake in a file, a config or an installation. The message names it, with a hint."""


class VideoError(InputError):
    """A video cannot give the frames that were asked for."""


class InputWarning(UserWarning):
    """Something in a file that its user should know of. The command line shows only the message."""


class VideoWarning(InputWarning):
    """A video is cut off or has damaged frames, and the rest of it is used."""


class DamagedFile(InputError):
    """A file is cut off, or not of its kind at all. Another copy of it may be whole."""


class Terminated(Exception):
    """Training has saved a checkpoint and stopped, as SIGTERM asked."""


_problems: ContextVar[list[str] | None] = ContextVar('problems', default=None)


def reject(message: str) -> None:
    """Refuse one record. Within `listing_problems`, its reader goes on to the next."""
    if (problems := _problems.get()) is None:
        raise InputError(message) from None
    problems.append(message)


@contextmanager
def listing_problems(problems: list[str]) -> Iterator[None]:
    """Add each rejected record to `problems`, and any error that ends the reading."""
    token = _problems.set(problems)
    try:
        yield
    except InputError as error:
        problems += str(error).splitlines()
    finally:
        _problems.reset(token)
