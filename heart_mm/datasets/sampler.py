import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from mmengine.dist import get_dist_info

from heart_mm.datasets.domain_pair import Draw


def derive_seed(*parts: int | str) -> int:
    """A 32-bit seed that depends only on `parts`."""
    numbers = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in parts]
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


class Phase(NamedTuple):
    """A run of steps that each draw from the same domains."""

    name: str
    steps: int
    domains: Sequence[str]


class StepSampler:
    """The batches of a whole run. They depend only on the seed, the phase and its step.

    Each domain is an endless chain of shuffled passes. A step takes the next `step_size` of each
    and deals them to the processes in batches of `batch_size`.
    """

    sampler = None  # MMEngine's DistSamplerSeedHook looks for one in every batch sampler

    def __init__(self, sizes: Mapping[str, int], step_size: int, batch_size: int) -> None:
        self.sizes, self.step_size, self.batch_size = sizes, step_size, batch_size
        rank, processes = get_dist_info()
        self._offsets = range(rank * batch_size, step_size, processes * batch_size)
        self.plan([], seed=0, step=0)

    def plan(self, phases: Sequence[Phase], seed: int, step: int) -> None:
        """Begin at `step` of the run. Nothing is loaded for the steps before it."""
        self.phases, self._seed, self._first_step = phases, seed, step

    def __len__(self) -> int:
        return sum(phase.steps for phase in self.phases) * len(self._offsets)

    def __iter__(self) -> Iterator[list[Draw]]:
        to_skip = self._first_step
        for phase in self.phases:
            for step in range(to_skip, phase.steps):
                for offset in self._offsets:
                    first = step * self.step_size + offset
                    places = range(first, first + self.batch_size)
                    yield [self._draw(phase, d, place) for d in phase.domains for place in places]
            to_skip = max(0, to_skip - phase.steps)

    def _draw(self, phase: Phase, domain: str, place: int) -> Draw:
        epoch, position = divmod(place, self.sizes[domain])
        order = _shuffled(self.sizes[domain], derive_seed(self._seed, phase.name, domain, epoch))
        seed = derive_seed(self._seed, 'augment', phase.name, domain, place)
        return Draw(domain, int(order[position]), seed)


@lru_cache(maxsize=8)
def _shuffled(size: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(size)
