"""What frozen encoders have computed, kept on disk for every command and process.

An entry is written once, whole, and checked whenever it is read, so nothing needs a lock. What is
absent or damaged is computed again, and what cannot be written costs only that time.
"""

import hashlib
import math
import os
import shutil
import tempfile
import time
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load, save
lazy from platformdirs import user_cache_path

from heart_mm.errors import InputError, InputWarning
from heart_mm.io.files import PARTIAL, PathLike

type Arrays = dict[str, np.ndarray]

FOLDER_VARIABLE, LIMIT_VARIABLE = 'HEART_MM_CACHE', 'HEART_MM_CACHE_GB'
DEFAULT_GB = 20
DIGESTS, MODELS = '.digests', '.models'  # every other group is one video's
PAGE = 4096  # bytes
KEPT_SHARE = 0.9  # of the limit, after an eviction
TOUCH_SECONDS, ORPHAN_SECONDS = 60, 3600
SETTLED_SECONDS = 2  # some file systems keep no finer times
SAMPLED_FILES = 16


class FeatureStore:
    """Arrays by group and key. A key is plain data, which holds all that they depend on.

    Args:
        root: its files lie in a folder of their own below this.
        max_gb: past this, the entries that were read longest ago are removed.
    """

    def __init__(self, root: PathLike, max_gb: float = math.inf) -> None:
        self.folder, self.max_bytes = Path(root).absolute() / 'features', max_gb * 1e9
        self.written = 0  # bytes
        self.failure: str | None = None  # why the latest entry was not written

    @classmethod
    def default(cls) -> Self:
        root = os.path.expanduser(os.environ.get(FOLDER_VARIABLE) or user_cache_path('heart_mm'))
        limit = os.environ.get(LIMIT_VARIABLE) or DEFAULT_GB
        with suppress(ValueError):
            if float(limit) > 0:
                return cls(root, float(limit))
        raise InputError(f'{LIMIT_VARIABLE} is {limit!r}. Give gigabytes above 0, such as 2.5.')

    def read(self, group: str, key: object) -> Arrays | None:
        name = _name(group, key)
        try:
            with open(path := f'{self.folder}/{name}', 'rb', buffering=0) as file:
                checksum, content = file.read(4), file.read()
                last_read = os.fstat(file.fileno()).st_mtime
        except OSError:
            return None
        if checksum != _checksum(name, content):
            return None
        if last_read < time.time() - TOUCH_SECONDS:
            with suppress(OSError):
                os.utime(path)
        return load(content)

    def has(self, group: str, key: object) -> bool:
        return os.path.exists(f'{self.folder}/{_name(group, key)}')

    def write(self, group: str, key: object, arrays: Arrays) -> None:
        name = _name(group, key)
        content = save({field: np.ascontiguousarray(x) for field, x in arrays.items()})
        try:
            self._put(self.folder / name, _checksum(name, content) + content)
        except FileNotFoundError:  # another command has just cleared or evicted its folder
            pass
        except OSError as error:
            if self.failure is None:
                problem = f'{self.folder}: cannot be written ({error.strerror}), so new footage is'
                hint = f'encoded each time. Make room, or set {FOLDER_VARIABLE} to another folder.'
                self.failure = f'{problem} {hint}'
                warnings.warn(self.failure, InputWarning, stacklevel=1)

    def identify(self, paths: Sequence[Path]) -> str:
        """A hash of the files' content. They are read again only if they may have changed."""
        version = version_of_files(paths)
        key = [os.path.abspath(path) for path in paths], version, _samples(paths)
        if known := self.read(DIGESTS, key):
            return known['digest'].tobytes().hex()
        began, whole = time.time(), hashlib.sha256()
        for path in paths:
            with path.open('rb') as file:
                whole.update(hashlib.file_digest(file, 'sha256').digest())
        # A second change within one tick of the file system's clock would leave no trace.
        if max(changed for *_, changed in version) < (began - SETTLED_SECONDS) * 1e9:
            self.write(DIGESTS, key, {'digest': np.frombuffer(whole.digest(), np.uint8)})
        return whole.hexdigest()

    def sizes(self) -> dict[str, int]:
        """The bytes of each group."""
        sizes: dict[str, int] = {}
        for path, status in self._files():
            sizes[path.parent.name] = sizes.get(path.parent.name, 0) + status.st_size
        return sizes

    def clear(self, group: str | None = None) -> None:
        for own in [self.folder / group] if group else self._groups():
            with suppress(FileNotFoundError):
                shutil.rmtree(own)

    def _put(self, path: Path, content: bytes) -> None:
        for folder in (self.folder.parent, self.folder, path.parent):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(prefix=PARTIAL, dir=path.parent)
        try:
            with open(descriptor, 'wb') as file:
                file.write(content)
            os.replace(partial, path)
        finally:
            Path(partial).unlink(missing_ok=True)
        self.written += len(content)
        self._count(_pages(len(content)))

    def _count(self, pages: int) -> None:
        """The ledger has a byte for each page. Appending keeps the total with no lock or scan."""
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        with open(os.open(self.folder / 'ledger', flags, 0o600), 'ab', buffering=0) as ledger:
            ledger.write(bytes(pages))
            if ledger.tell() == pages or ledger.tell() * PAGE > self.max_bytes:
                ledger.truncate(self._evict())

    def _evict(self) -> int:
        """Gives the pages that stay."""
        files = sorted(self._files(), key=lambda file: file[1].st_mtime_ns)
        pages = sum(_pages(status.st_size) for _, status in files)
        for path, status in files:
            is_partial = path.name.startswith(PARTIAL)
            is_orphan = is_partial and status.st_mtime < time.time() - ORPHAN_SECONDS
            if is_orphan or (not is_partial and pages * PAGE > KEPT_SHARE * self.max_bytes):
                pages -= _pages(status.st_size)
                with suppress(OSError):
                    path.unlink()
                    path.parent.rmdir()
        return pages

    def _groups(self) -> Iterator[Path]:
        """Only its own, should the folder hold anything else."""
        for pattern in (DIGESTS, MODELS, '[0-9a-f]' * 64):
            yield from self.folder.glob(pattern)

    def _files(self) -> Iterator[tuple[Path, os.stat_result]]:
        for path in (*group.glob('*') for group in self._groups()):
            with suppress(FileNotFoundError):
                yield path, path.stat()


def version_of_files(paths: Sequence[Path]) -> list[tuple[int, ...]]:
    """Its last part changes with the content, even if a copy keeps the size and the date."""
    return [(x.st_size, x.st_ino, x.st_mtime_ns, x.st_ctime_ns) for x in map(os.stat, paths)]


def _samples(paths: Sequence[Path]) -> int:
    """A checksum of a few pages, for a file system that keeps no time of change."""
    checksum = 0
    for path in paths[:: -(-len(paths) // SAMPLED_FILES)]:
        with open(path, 'rb', buffering=0) as file:
            last = max(0, file.seek(0, os.SEEK_END) - PAGE)
            for offset in (0, last // 2, last):
                file.seek(offset)
                checksum = zlib.crc32(file.read(PAGE), checksum)
    return checksum


def _name(group: str, key: object) -> str:
    return f'{group}/{hashlib.sha256(ascii(key).encode()).hexdigest()[:32]}'


def _checksum(name: str, content: bytes) -> bytes:
    """Of the name too, so that a file in another's place is refused."""
    return zlib.crc32(content, zlib.crc32(name.encode())).to_bytes(4)


def _pages(size: int) -> int:
    return -(-size // PAGE)


def text_array(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8)
