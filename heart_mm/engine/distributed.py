"""Several processes, on CPUs as well as on GPUs."""

import atexit
import gc
import os
import subprocess
from datetime import timedelta
from typing import Any

import torch
from mmengine.dist import is_distributed
from mmengine.model import MMDistributedDataParallel
from torch import nn

from heart_mm.errors import InputError
from heart_mm.registry import MODEL_WRAPPERS

RANK_AND_SIZE = frozendict(
    pytorch=('RANK', 'WORLD_SIZE'),
    slurm=('SLURM_PROCID', 'SLURM_NTASKS'),
    mpi=('OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE'),
)
STARTS = frozendict(
    pytorch='Start it by tools/dist_train.sh or tools/dist_test.sh.',
    slurm='Start it by tools/slurm_train.sh or tools/slurm_test.sh.',
    mpi='Start it by mpirun, and pass the first host as MASTER_ADDR.',
)
DEFAULT_PORT = '29500'


def join_without_gpus(launcher: str, timeout: float | None = None) -> None:
    """Start gloo, where MMEngine's launchers would ask for a GPU. `timeout` is in seconds."""
    if launcher == 'none' or torch.cuda.is_available() or is_distributed():
        return
    if launcher != 'pytorch':
        os.environ.setdefault('MASTER_PORT', DEFAULT_PORT)
    if launcher == 'slurm' and 'MASTER_ADDR' not in os.environ and 'SLURM_NODELIST' in os.environ:
        os.environ['MASTER_ADDR'] = _first_host(os.environ['SLURM_NODELIST'])
    needed = *RANK_AND_SIZE[launcher], 'MASTER_ADDR', 'MASTER_PORT'
    if missing := [name for name in needed if name not in os.environ]:
        raise InputError(f'--launcher {launcher} needs {missing[0]} to be set. {STARTS[launcher]}')
    rank, size = (int(os.environ[name]) for name in needed[:2])
    limit = timedelta(seconds=timeout) if timeout else None
    torch.distributed.init_process_group('gloo', rank=rank, world_size=size, timeout=limit)
    atexit.register(_leave)


def _first_host(nodes: str) -> str:
    """Of a list in Slurm's short form, such as `node[3-5]`."""
    listing = subprocess.run(
        ['scontrol', 'show', 'hostname', nodes], capture_output=True, text=True
    )
    if not (hosts := listing.stdout.split()):
        raise InputError(f'scontrol names no host of {nodes}. Set MASTER_ADDR to the first.')
    return hosts[0]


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
