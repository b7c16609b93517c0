import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import Dataset

from heart_mm.registry import DATASETS


class Draw(NamedTuple):
    """One sample to load, and the seed of its augmentation."""

    domain: str
    sample: int
    seed: int


@DATASETS.register_module()
class DomainPair(Dataset):
    """A labelled source and a target that is always read without labels, indexed by `Draw`."""

    def __init__(self, source: dict[str, Any], target: dict[str, Any] | None = None) -> None:
        parts = self.parts(source, target)
        self.domains = {domain: DATASETS.build(cfg) for domain, cfg in parts.items()}

    @staticmethod
    def parts(source: dict[str, Any], target: dict[str, Any] | None) -> dict[str, dict[str, Any]]:
        """The config of each domain's dataset."""
        return {'source': source} | ({'target': {**target, 'labelled': False}} if target else {})

    def __getitem__(self, draw: Draw) -> dict[str, Any]:
        with _seeded(draw.seed):
            item = self.domains[draw.domain][draw.sample]
        item['data_samples'].set_metainfo({'domain': draw.domain})
        return item


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed every generator that a transform may use, and leave no trace on them."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
