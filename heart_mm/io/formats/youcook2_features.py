"""YouCook2's official region features, which lie below one folder:

roi_pooled_feat/SPLIT/VIDEO_SEGMENT.pth     (seconds, 100, 2048)
roi_box/SPLIT-box-100.pth                   (rows, 100, 4) corners, counted from 1
roi_box/SPLIT-box-100.txt                   those rows' names
"""

import pickle
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from heart_mm.errors import InputError, VideoError
from heart_mm.io.files import read_lines
from heart_mm.io.old_torch import is_old_torch_file, read_old_tensor

HINT = 'Download the region features of YouCook2-BoundingBox again.'


def read_features(path: Path) -> Tensor:
    return _read_tensor(path, VideoError)


def read_boxes(features: Path, seconds: np.ndarray) -> np.ndarray:
    """(len(seconds), 100, 4) corners from 0, of the segment whose features are that file."""
    table = features.parents[2] / 'roi_box' / f'{features.parent.name}-box-100.pth'
    boxes, rows = _read_table(table)
    names = [f'{features.stem}_{second + 1:04d}.jpg' for second in seconds.tolist()]
    if missing := [name for name in names if name not in rows]:
        raise VideoError(f'{table.with_suffix(".txt")}: does not list {missing[0]}. {HINT}')
    return boxes[[rows[name] for name in names]].double().numpy() - 1


@lru_cache(maxsize=2)
def _read_table(path: Path) -> tuple[Tensor, dict[str, int]]:
    boxes, listing = _read_tensor(path, InputError), path.with_suffix('.txt')
    names = ''.join(read_lines(listing, limit=None)).replace(',', ' ').split()
    if boxes.shape[::2] != (len(names), 4):
        raise InputError(f'{path}: is not boxes for the {len(names)} rows of {listing}. {HINT}')
    return boxes, {name: row for row, name in enumerate(names)}


def _read_tensor(path: Path, error: type[InputError]) -> Tensor:
    values: Tensor | None
    try:
        if is_old_torch_file(path):  # as the official ones are
            values = torch.from_numpy(read_old_tensor(path))
        else:
            values = torch.load(path, 'cpu', weights_only=True)
    except RuntimeError, OSError, EOFError, ValueError, OverflowError, pickle.UnpicklingError:
        values = None
    if not isinstance(values, Tensor) or values.ndim != 3 or not values.numel():
        raise error(f'{path}: missing, damaged, or not a plain tensor of 3 dimensions. {HINT}')
    return values.detach()
