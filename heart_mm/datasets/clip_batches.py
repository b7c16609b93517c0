from collections.abc import Iterator
from itertools import batched
from typing import Any

from mmengine.dist import get_dist_info

from heart_mm.registry import DATA_SAMPLERS


@DATA_SAMPLERS.register_module()
class ClipBatchSampler:
    """For scoring: a batch is `batch_size` clips with all their sentences, wherever those stand.

    Whole clips are dealt to the processes, so `sampler` only names the dataset.
    """

    def __init__(self, sampler: Any, batch_size: int) -> None:
        self.sampler, self.batch_size = sampler, batch_size
        rank, processes = get_dist_info()
        self._clips = sampler.dataset.by_clip(range(len(sampler.dataset)))[rank::processes]

    def __len__(self) -> int:
        return -(-len(self._clips) // self.batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        for clips in batched(self._clips, self.batch_size, strict=False):
            yield [*clip for clip in clips]
