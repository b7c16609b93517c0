from collections.abc import Iterator
from contextlib import contextmanager

from heart_mm.errors import InputError


@contextmanager
def fetching(name: str, setting: str) -> Iterator[None]:
    """Report a pretrained model that cannot be had, with the setting that names it."""
    try:
        yield
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition('\n')[0]
        raise InputError(
            f'Cannot load the pretrained model {name} ({reason}). '
            f'Check that huggingface.co can be reached, or set {setting} to a local copy.'
        ) from None
