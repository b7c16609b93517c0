"""The regions of single frames, kept on disk. Any processes may share the folder."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from heart_mm.errors import InputError
from heart_mm.io.files import PathLike, atomic_write
from heart_mm.io.video import Video


class FrameRegions(NamedTuple):
    features: np.ndarray  # (N, C) float16
    boxes: np.ndarray  # (N, 4) normalised corners
    shape: np.ndarray  # the height and width that a player shows


class RegionCache:
    """Of one video and proposer. If either changes, it is another cache.

    Args:
        root: None keeps nothing.
    """

    def __init__(self, root: PathLike | None, video: Video, proposer: str) -> None:
        name = hashlib.sha256(repr((video.key, proposer)).encode()).hexdigest()[:32]
        self.folder = Path(root, name) if root else None

    def read(self, frame: int) -> FrameRegions | None:
        if self.folder:
            with suppress(OSError, SafetensorError, TypeError):
                return FrameRegions(**load((self.folder / f'{frame}.regions').read_bytes()))
        return None

    def write(self, frame: int, regions: FrameRegions) -> None:
        if self.folder:
            # A full disk costs speed, not the run.
            with suppress(InputError), atomic_write(self.folder / f'{frame}.regions') as partial:
                partial.write_bytes(save(regions._asdict()))
