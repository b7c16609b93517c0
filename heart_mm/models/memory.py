"""Running out of memory, as an error that names the settings to lower."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from heart_mm.errors import InputError

TO_TRAIN = (
    'Lower train_dataloader.batch_size (gradients still accumulate to train_cfg.step_size), or set '
    'model.grounder.with_cp=True, which only costs time. Or lower num_frames in '
    'SampleClip or short_side in ResizeClip, in each pipeline of train_dataloader.dataset.'
)
TO_ANSWER = (
    'Lower num_frames in SampleClip or short_side in ResizeClip, in '
    'test_dataloader.dataset.pipeline, or test_dataloader.batch_size. Validation has the same '
    'settings in val_dataloader.'
)


@contextmanager
def explaining_memory(hint: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        is_cpu = 'DefaultCPUAllocator' in str(error)  # which has no exception of its own
        if not (is_cpu or isinstance(error, torch.OutOfMemoryError | MemoryError)):
            raise
        raise InputError(f'Out of memory. {hint}') from None
