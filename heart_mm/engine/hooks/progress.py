from contextlib import suppress
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from heart_mm.datasets.filling import parts_of
from heart_mm.errors import VideoError
from heart_mm.io.progress import share_bar
from heart_mm.registry import HOOKS


@HOOKS.register_module()
class ProgressHook(Hook):
    """One bar for the whole run, on standard error. `labels` renames the stages.

    What the feature store lacks is encoded first, or no estimate would hold. Encoding a frame
    counts as much as a step on one domain.
    """

    def __init__(self, labels: dict[str, str] | None = None) -> None:
        self.labels = labels or {}

    def before_train(self, runner: Runner) -> None:
        loop = runner.train_loop
        costs = [*[len(phase.domains)] * phase.steps for phase in loop.phases()]
        datasets = () if loop.is_finished else loop.dataloader.dataset.domains.values()
        parts = [*parts_of(x.pipeline.transforms, x.records(), []) for x in datasets]
        total = sum(costs[loop.iter :]) + sum(part.missing for part in parts)
        self._shares = [cost / max(total, 1) for cost in costs]
        is_new = any(part.missing for part in parts)
        self._bar = share_bar('Encoding the footage' if is_new else 'Starting', delay=0)
        for part in (part for part in parts if part.missing):
            with suppress(VideoError):  # training names it
                part.encode()
            self._advance(part.missing / total)

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        name = runner.train_loop.stage.name
        self._bar.set_description_str(self.labels.get(name, name), refresh=False)
        self._advance(self._shares[runner.iter])

    def after_train(self, runner: Runner) -> None:
        self._bar.close()

    def _advance(self, share: float) -> None:
        self._bar.update(min(share, 1 - self._bar.n))
