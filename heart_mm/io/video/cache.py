"""Decoded frames, kept for the next pass. A video that has changed is decoded again."""

import hashlib
import json
import os
import time
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import cv2
import numpy as np

from heart_mm.errors import InputError
from heart_mm.io.files import PathLike, atomic_write
from heart_mm.io.video import Video

Frames = tuple[np.ndarray, tuple[int, int]]  # as `Video.read` gives them
Jpegs = tuple[list[bytes], tuple[int, int]]

SHORT_VIDEO = 128  # frames
BLOCK = 256  # frames in a file
SUFFIX = '.frames'
STALE_SECONDS, FULL_SECONDS = 24 * 3600, 300


class MemoryCache:
    """Whole short videos, exactly, until they fill about `megabytes` of this process."""

    def __init__(self, megabytes: float) -> None:
        self.videos: dict[object, Frames] = {}
        self._room = megabytes * 1e6

    def read(self, video: Video, ids: np.ndarray, max_side: int | None) -> Frames:
        if video.key not in self.videos and self._room > 0 and len(video) <= SHORT_VIDEO:
            self.videos[video.key] = video.read(range(len(video)), max_side)
            self._room -= self.videos[video.key][0].nbytes
        if cached := self.videos.get(video.key):
            return cached[0][ids], cached[1]
        return video.read(ids, max_side)


class DiskCache:
    """Blocks of consecutive frames as ZIP files of JPEGs, which any processes may share.

    Training reads every video once in each pass, so replacing a block that is in use would only
    cause another miss. A full cache therefore gives up only what has not been read for a day.
    Frames that find no room still pass through JPEG, so no result depends on what is cached.
    """

    def __init__(self, folder: PathLike, max_gb: float = 100, quality: int = 90) -> None:
        self.folder, self.max_bytes, self.quality = Path(folder), max_gb * 1e9, quality
        self._full_until = 0.0
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f'{folder}: {error.strerror}. Name another cache folder.') from None

    def read(self, video: Video, ids: np.ndarray, max_side: int | None) -> Frames:
        jpegs = []
        for block, run in groupby(ids.tolist(), key=lambda frame: frame // BLOCK):
            name = repr((video.key, max_side, self.quality, block)).encode()
            path, wanted = self.folder / (hashlib.sha256(name).hexdigest() + SUFFIX), list(run)
            own, shape = _load(path, wanted) or self._decode(path, video, wanted, max_side)
            jpegs += own
        pictures = [cv2.imdecode(np.frombuffer(x, np.uint8), cv2.IMREAD_COLOR_RGB) for x in jpegs]
        return np.array(pictures), shape

    def _decode(self, path: Path, video: Video, wanted: list[int], max_side: int | None) -> Jpegs:
        first, may_store = wanted[0] // BLOCK * BLOCK, time.time() >= self._full_until
        block = range(first, min(first + BLOCK, len(video))) if may_store else ()
        jpegs, settings = {}, [cv2.IMWRITE_JPEG_QUALITY, self.quality]
        for frame, picture, shown in video.stream([*block, *wanted], max_side):
            bgr, shape = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), shown
            jpegs[frame] = cv2.imencode('.jpg', bgr, settings)[1].tobytes()
        if may_store and not self._store(path, jpegs, shape):
            self._full_until = time.time() + FULL_SECONDS
        return [jpegs[frame] for frame in wanted], shape

    def _store(self, path: Path, jpegs: dict[int, bytes], shape: tuple[int, int]) -> bool:
        try:
            with atomic_write(path) as partial, ZipFile(partial, 'w') as archive:
                archive.comment = json.dumps(shape).encode()
                for frame, jpeg in jpegs.items():
                    archive.writestr(f'{frame}.jpg', jpeg)
            if self._make_room():
                return True
            path.unlink(missing_ok=True)
        except InputError, OSError:  # a full disk costs speed, not the run
            pass
        return False

    def _make_room(self) -> bool:
        files = []
        for path in self.folder.glob(f'*{SUFFIX}'):
            with suppress(FileNotFoundError):  # another process has removed it
                files.append(((status := path.stat()).st_mtime, status.st_size, path))
        excess = sum(size for _, size, _ in files) - self.max_bytes
        for last_read, size, path in sorted(files):
            if excess > 0 and last_read < time.time() - STALE_SECONDS:
                path.unlink(missing_ok=True)
                excess -= size
        return excess <= 0


def _load(path: Path, wanted: list[int]) -> Jpegs | None:
    """None if the block is absent or fails its checksums."""
    try:
        with ZipFile(path) as archive:
            jpegs = [archive.read(f'{frame}.jpg') for frame in wanted]
            height, width = json.loads(archive.comment)
    except OSError, BadZipFile, KeyError, ValueError:
        return None
    with suppress(OSError):  # another user's file
        os.utime(path)
    return jpegs, (height, width)
