"""Several processes, on CPUs as well as on GPUs."""

import atexit
import gc
import os
from typing import Any

import torch
from mmengine.dist import is_distributed
from mmengine.model import MMDistributedDataParallel
from torch import nn

from heart_mm.errors import InputError
from heart_mm.registry import MODEL_WRAPPERS

RANK_AND_SIZE = {
    'pytorch': ('RANK', 'WORLD_SIZE'),
    'slurm': ('SLURM_PROCID', 'SLURM_NTASKS'),
    'mpi': ('OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE'),
}


def join_without_gpus(launcher: str) -> None:
    """Start gloo, where MMEngine's launchers would ask for a GPU."""
    if launcher == 'none' or torch.cuda.is_available() or is_distributed():
        return
    needed = *RANK_AND_SIZE[launcher], 'MASTER_ADDR', 'MASTER_PORT'
    if missing := [name for name in needed if name not in os.environ]:
        raise InputError(
            f'--launcher {launcher} needs {missing[0]} to be set. Start it by a script in tools/.'
        )
    rank, size = (int(os.environ[name]) for name in needed[:2])
    torch.distributed.init_process_group('gloo', rank=rank, world_size=size)
    atexit.register(_leave)


def _leave() -> None:
    """A thread of gloo's that still runs when Python shuts down aborts the process."""
    gc.collect()  # a runner's cycles hold the group, and with it the threads
    if is_distributed():
        torch.distributed.destroy_process_group()


@MODEL_WRAPPERS.register_module()
class AnyDeviceDataParallel(MMDistributedDataParallel):
    """The runner always names a GPU, which a model on a CPU refuses."""

    def __init__(self, module: nn.Module, device_ids: Any = None, **kwargs: Any) -> None:
        on_cpu = next(module.parameters()).is_cpu
        super().__init__(module, device_ids=None if on_cpu else device_ids, **kwargs)
