from collections.abc import Mapping, Sequence
from typing import Any

from mmengine.dist import all_gather_object
from mmengine.logging import MMLogger

from heart_mm.errors import InputError

type Problem = tuple[str, str, str]  # a domain, a video and what is wrong with it


class UnreadableVideos:
    """Names and counts the videos that training has skipped, over all processes.

    Args:
        totals: how many videos each domain has.
        max_share: of those that may be unreadable. One always may, unless this is 0.
    """

    def __init__(self, totals: Mapping[str, int], max_share: float) -> None:
        self.totals, self.max_share = totals, max_share
        self.seen: dict[str, dict[str, str]] = {}  # by domain and video, what was wrong

    def new_in(self, batches: Sequence[dict[str, Any]]) -> list[Problem]:
        return [
            (sample.domain, video, problem)
            for batch in batches
            for sample in batch['data_samples']
            for video, problem in sample.get('in_place_of', ())
            if video not in self.seen.get(sample.domain, ())
        ]

    def add(self, own: list[Problem]) -> None:
        """Every process calls this if any has news."""
        for domain, video, problem in (*part for part in all_gather_object(own)):
            seen, total = self.seen.setdefault(domain, {}), self.totals[domain]
            if video in seen:
                continue
            seen[video] = problem
            count = f'{len(seen)} of the {total} videos of the {domain}'
            if len(seen) > max(self.max_share * total, self.max_share > 0):
                raise InputError(
                    '\n'.join(seen.values()) + f'\n{count} cannot be used, which is over the '
                    f'share {self.max_share} (train_cfg.max_unreadable). `heart-mm check-data` '
                    'lists them all.'
                )
            MMLogger.get_current_instance().warning(f'Skipped ({count}): {problem}')

    def problems(self) -> list[str]:
        return [*seen.values() for seen in self.seen.values()]
