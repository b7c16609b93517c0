"""What MMEngine 0.10 needs in order to run on a bare server and on today's torch."""

import pickle
from typing import Any

import numpy as np
import torch
from mmengine.logging import HistoryBuffer

from heart_mm.errors import InputError


def require_opencv() -> None:
    """MMEngine's runner imports OpenCV, whose default build links display libraries."""
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        raise InputError(
            f'OpenCV does not load ({error}). On a machine without display libraries, '
            'use its headless build:\n'
            '  pip uninstall --yes opencv-python opencv-contrib-python opencv-python-headless\n'
            '  pip install opencv-python-headless'
        ) from None


def _history_statistic(owner: Any, name: str) -> Any:
    if owner is not HistoryBuffer or name not in ('min', 'max', 'mean', 'current'):
        raise pickle.UnpicklingError(f'a checkpoint may not read the attribute {name!r}')
    return getattr(owner, name)


def allow_runner_checkpoints() -> None:
    """Let `torch.load` read the runner's log history while it still refuses to run code."""
    torch.serialization.add_safe_globals(
        [
            HistoryBuffer,
            (_history_statistic, 'builtins.getattr'),  # the real getattr would reach anything
            np.ndarray,
            np.dtype,
            np.empty(0).__reduce__()[0],  # type: ignore[list-item]
            np.float64(0).__reduce__()[0],  # type: ignore[list-item]
            np.dtypes.Float32DType,
            np.dtypes.Float64DType,
            np.dtypes.Int64DType,
        ]
    )
