import random
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import Dataset, Subset

from heart_mm.datasets.base import Item, RecordDataset
from heart_mm.errors import VideoError
from heart_mm.registry import DATASETS
from heart_mm.structures.data_sample import DOMAINS, LABELLED_TARGET, SOURCE, TARGET

TRIES = 50  # other samples, for each that cannot be read


class Draw(NamedTuple):
    """Samples of one clip to load together, and the seed of their augmentation."""

    domain: str
    samples: tuple[int, ...]
    seed: int


@DATASETS.register_module()
class DomainPair(Dataset):
    """The training data of each domain, indexed by `Draw`.

    Args:
        source: labelled. None adapts a model without its source data.
        target: always read without labels.
        labelled_target: target clips whose labels do train the model.
        held_out: about this many samples of the target never train, so that they can judge the
            result. They are whole videos, and at most a quarter of them.
    """

    def __init__(
        self,
        source: dict[str, Any] | None = None,
        target: dict[str, Any] | None = None,
        labelled_target: dict[str, Any] | None = None,
        held_out: int = 0,
    ) -> None:
        parts = self.parts({SOURCE: source, TARGET: target, LABELLED_TARGET: labelled_target})
        self.domains = {domain: DATASETS.build(cfg) for domain, cfg in parts.items()}
        self.samples = {domain: list(range(len(part))) for domain, part in self.domains.items()}
        self.held_out = None
        if held_out and TARGET in self.domains:
            held = _whole_videos(self.domains[TARGET], held_out)
            self.held_out = Subset(self.domains[TARGET], held)
            self.samples[TARGET] = sorted(set(self.samples[TARGET]) - set(held))

    def groups(self, by_clip: bool) -> dict[str, list[list[int]]]:
        """Each domain's training samples: those of one clip together, or else each alone."""
        return {
            domain: self.domains[domain].by_clip(samples) if by_clip else [[i] for i in samples]
            for domain, samples in self.samples.items()
        }

    def video_counts(self) -> dict[str, int]:
        return {name: len({r.video for r in part.records()}) for name, part in self.domains.items()}

    @staticmethod
    def parts(cfg: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        """The config of each domain's dataset, from this one's."""
        changes = {TARGET: {'labelled': False}}
        return {name: {**cfg[name], **changes.get(name, {})} for name in DOMAINS if cfg.get(name)}

    def __getitem__(self, draw: Draw) -> list[Item]:
        with seeded(draw.seed):
            items = self._load_or_replace(draw.domain, draw.samples)
        for sample in (item['data_samples'] for item in items):
            sample.set_metainfo({'domain': draw.domain})
        return items

    def _load_or_replace(self, domain: str, samples: tuple[int, ...]) -> list[Item]:
        """Other samples take the place of an unreadable video's, so every batch keeps its size."""
        dataset, failures = self.domains[domain], []
        groups, items = [samples], list[Item]()
        while groups:
            group = groups.pop()
            try:
                items += dataset.load_together(group)
            except VideoError as error:
                failures.append((str(dataset.get_data_info(group[0])['record'].video), str(error)))
                if len(failures) > TRIES * len(samples):
                    raise VideoError(
                        f'{failures[0][1]} Nor could the next {TRIES} samples that were tried be '
                        'read. `heart-mm check-data` lists them all.'
                    ) from None
                groups += [(random.choice(self.samples[domain]),) for _ in group]
        if failures:
            items[0]['data_samples'].set_metainfo({'in_place_of': failures})
        return items

    def __getitems__(self, draws: list[Draw]) -> list[Item]:
        return [*self[draw] for draw in draws]


def _whole_videos(dataset: RecordDataset, count: int) -> list[int]:
    """The samples of videos from all over the dataset, the same in every run."""
    by_video = defaultdict(list)
    for index, record in enumerate(dataset.records()):
        by_video[record.video].append(index)
    videos = list(by_video.values())
    samples: list[int] = []
    for position in np.random.default_rng(0).permutation(len(videos))[: len(videos) // 4]:
        if len(samples) < count:
            samples += videos[position]
    return samples


@contextmanager
def seeded(seed: int) -> Iterator[None]:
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
