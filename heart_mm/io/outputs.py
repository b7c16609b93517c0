"""Whether a command may write a file, and that only one does at a time."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock, Timeout
lazy from platformdirs import user_state_path

from heart_mm.errors import InputError
from heart_mm.io.files import PathLike, is_stream


class Output:
    """A file that a command is to write. Making one refuses, before any work, a file to keep.

    A command may replace what it wrote itself, if that is unchanged. Each such file leaves a mark
    in the user's state folder: a hash of its maker, its name and its content.

    Args:
        maker: the command. Where a result is hard to make again, also what it is made from.
        inputs: what no `overwrite` allows it to replace.
    """

    def __init__(
        self,
        path: PathLike,
        maker: str,
        inputs: Iterable[PathLike | None] = (),
        overwrite: bool = False,
    ) -> None:
        self.path, self.maker, self.overwrite = Path(path), maker, overwrite
        self.is_stream = is_stream(path)
        self.target = self.path if self.is_stream else Path(os.path.realpath(path))
        if self.target.is_dir():
            raise InputError(f'{path} is a folder. Name a file.')
        is_file = self.target.is_file()
        if is_file and any(x and os.path.exists(x) and self.target.samefile(x) for x in inputs):
            raise InputError(f'{path} is also an input, which it would replace. Name another file.')
        folder = next(parent for parent in self.target.absolute().parents if parent.exists())
        if not self.is_stream and not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(f'{path}: cannot be written below {folder}. Name another place.')
        self._require_replaceable()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Refuse any other command that is to write it."""
        if self.is_stream:
            yield
            return
        name = hashlib.sha256(os.fsencode(self.target.name)).hexdigest()[:12]
        refusal = f'{self.path} is being written by another command. Wait, or name another file.'
        with exclusively(self.target.with_name(f'.{name}.lock'), refusal):
            yield

    @contextmanager
    def writing(self) -> Iterator[Path]:
        with writing_together([self]):
            yield self.path

    def _require_replaceable(self) -> None:
        is_there = not self.is_stream and self.target.exists() and self.target.stat().st_size
        if is_there and not self.overwrite and not os.path.exists(self._mark()):
            raise InputError(
                f'{self.path} exists, and is not an unchanged result of this command. '
                'Name another file, or give --overwrite.'
            )

    def _mark(self) -> Path:
        digest = hashlib.sha256(os.fsencode(f'{self.maker}\0{self.target.name}\0'))
        with self.target.open('rb') as file:
            hashlib.file_digest(file, lambda: digest)
        return user_state_path('heart_mm') / 'outputs' / digest.hexdigest()[:32]


@contextmanager
def writing_together(outputs: Sequence[Output]) -> Iterator[None]:
    """The last one's lock stands for all."""
    with outputs[-1].held():
        for output in outputs:
            output._require_replaceable()  # it may have been edited while the command ran
        yield
        for output in (x for x in outputs if not x.is_stream):
            with suppress(OSError):  # without its mark, a file is only safer
                (mark := output._mark()).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                mark.touch()


def made_from(command: str, source: PathLike) -> str:
    """A maker for results that another input must not replace: models, and labels."""
    return f'{command} {os.path.realpath(source)}'


@contextmanager
def exclusively(lock_file: Path, refusal: str) -> Iterator[None]:
    """One process at a time, which may enter again. The system frees the lock of a killed one."""
    lock = FileLock(os.path.realpath(lock_file), timeout=0, is_singleton=True)
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(refusal) from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):
                lock_file.unlink()
        lock.release()
