from collections.abc import Iterator, Sequence
from typing import Any

import torch
from mmengine.dist import all_reduce
from mmengine.model import BaseModel

from heart_mm.models.adaptation.running_mean import running_means


class StepBatches:
    """One process's batches of a step, each as if it had a process to itself.

    Each has its own seed, and meets the model's running means as the step found them. Those end as
    the mean over all batches. So accumulation and more processes give the same step.
    """

    def __init__(
        self, model: BaseModel, batches: Sequence[dict[str, Any]], seeds: Sequence[int]
    ) -> None:
        self.model, self.batches, self.seeds = model, batches, seeds
        self._means = running_means(model) or [next(model.parameters()).new_zeros(1)]
        self._on_device: dict[int, dict[str, Any]] = {}  # the latest only, to bound memory

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        before, after = self._read_means(), []
        for place, (batch, seed) in enumerate(zip(self.batches, self.seeds, strict=True)):
            torch.manual_seed(seed)
            self._write_means(before)
            if place not in self._on_device:
                self._on_device = {place: self.model.data_preprocessor(batch, True)}
            yield self._on_device[place]
            after.append(self._read_means())
        mean = torch.stack(after).mean(dim=0)
        all_reduce(mean, 'mean')
        self._write_means(mean)

    def _read_means(self) -> torch.Tensor:
        return torch.cat([x.flatten() for x in self._means])

    def _write_means(self, values: torch.Tensor) -> None:
        parts = values.split([x.numel() for x in self._means])
        for own, part in zip(self._means, parts, strict=True):
            own.copy_(part.view_as(own))
