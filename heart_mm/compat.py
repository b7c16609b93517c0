"""What MMEngine 0.10 needs on a bare server, today's Python and today's torch.

`heart_mm.registry` applies it, so it holds in any process that reads a config or loads a dataset.
"""

import multiprocessing
import pickle
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

lazy import numpy as np
lazy import torch
lazy from mmengine.dist import master_only
lazy from mmengine.logging import HistoryBuffer
lazy from mmengine.model import utils as model_utils
lazy from mmengine.optim.optimizer import default_constructor
lazy from mmengine.runner import Runner

from heart_mm.errors import InputError
from heart_mm.io.opencv import require_opencv
from heart_mm.io.outputs import Output


def apply() -> None:
    require_opencv()
    _allow_runner_checkpoints()
    # MMEngine's own check calls `pkgutil.find_loader`, which Python 3.14 removed.
    model_utils.mmcv_full_available = default_constructor.mmcv_full_available = _has_mmcv_ops
    Runner.dump_config = master_only(_dump_config)  # type: ignore[method-assign]
    # The runner sets how a loader's workers start, and has no setting for what they start from.
    multiprocessing.set_forkserver_preload(['heart_mm.fork_server'])


def _dump_config(runner: Runner) -> None:
    """MMEngine's own replaces any file of the config's name, even the config itself.

    Where that is someone's file, the copy beside the log has to do.
    """
    name = Path(runner.cfg.filename or f'{runner.timestamp}.py')
    path = Path(runner.work_dir, name.name)
    with suppress(InputError), Output(path, 'config', [name]).writing():
        runner.cfg.dump(path)


def _has_mmcv_ops() -> bool:
    return bool(find_spec('mmcv') and find_spec('mmcv._ext'))


def _history_statistic(owner: Any, name: str) -> Any:
    if owner is not HistoryBuffer or name not in ('min', 'max', 'mean', 'current'):
        raise pickle.UnpicklingError(f'a checkpoint may not read the attribute {name!r}')
    return getattr(owner, name)


def _allow_runner_checkpoints() -> None:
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
