import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from mmengine.dist import get_dist_info

from heart_mm.datasets.domain_pair import Draw

Groups = Sequence[Sequence[int]]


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

    Each domain is an endless chain of shuffled passes. A step takes the next `step_size` samples of
    each and deals them to the processes in batches of `batch_size`.

    Args:
        groups: each domain's samples. Those of one group stay together as far as a batch allows.
    """

    sampler = None  # MMEngine's DistSamplerSeedHook looks for one in every batch sampler

    def __init__(self, groups: Mapping[str, Groups], step_size: int, batch_size: int) -> None:
        self.groups, self.step_size, self.batch_size = groups, step_size, batch_size
        self.sizes = {domain: sum(map(len, own)) for domain, own in groups.items()}
        rank, processes = get_dist_info()
        self._offsets = range(rank * batch_size, step_size, processes * batch_size)
        self.plan([], seed=0, step=0)

    def plan(self, phases: Sequence[Phase], seed: int, step: int) -> None:
        """Begin at `step` of the run. Nothing is loaded for the steps before it."""
        self.phases, self._seed, self._first_step = phases, seed, step

    def __len__(self) -> int:
        return sum(phase.steps for phase in self.phases) * len(self._offsets)

    def __iter__(self) -> Iterator[list[Draw]]:
        to_skip, order = self._first_step, lru_cache(maxsize=8)(self._order)
        for phase in self.phases:
            for step in range(to_skip, phase.steps):
                for offset in self._offsets:
                    first = step * self.step_size + offset
                    yield [*self._draws(order, phase.name, d, first) for d in phase.domains]
            to_skip = max(0, to_skip - phase.steps)

    def _draws(
        self, order: Callable[..., np.ndarray], phase: str, domain: str, first: int
    ) -> Iterator[Draw]:
        """The batch that begins at the place `first` of the domain's chain."""
        together = defaultdict(list)
        for place in range(first, first + self.batch_size):
            epoch, position = divmod(place, self.sizes[domain])
            group, sample = order(phase, domain, epoch)[position].tolist()
            together[epoch, group].append((place, sample))
        for members in together.values():
            places, samples = zip(*members, strict=True)
            yield Draw(
                domain, samples, derive_seed(self._seed, 'augment', phase, domain, places[0])
            )

    def _order(self, phase: str, domain: str, epoch: int) -> np.ndarray:
        """(samples, 2): the group and the sample at each place of one pass."""
        rng = np.random.default_rng(derive_seed(self._seed, phase, domain, epoch))
        groups, size = self.groups[domain], self.batch_size
        rows = [
            (group, i) for group in rng.permutation(len(groups)).tolist() for i in groups[group]
        ]
        if len(rows) == len(groups):
            return np.array(rows)

        # A group first fills batches of its own. What is left of all of them fills the others.
        whole: list[tuple[int, int]] = []
        left: list[tuple[int, int]] = []
        for _, members in groupby(rows, key=itemgetter(0)):
            own = rng.permutation(list(members)).tolist()
            whole += own[len(own) % size :]
            left += own[: len(own) % size]
        pool = np.array(whole + left)
        batches = pool[: len(pool) // size * size].reshape(-1, size, 2)
        shuffled, spare = rng.permutation(batches).reshape(-1, 2), pool[batches.size // 2 :]
        # The pass before may have ended inside a batch, which these complete.
        lead = -epoch * len(pool) % size
        if lead > len(spare):
            shuffled, spare = shuffled[size:], np.concatenate([spare, shuffled[:size]])
        return np.concatenate([spare[:lead], shuffled, spare[lead:]])
