import sys
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner
from tqdm import tqdm

from heart_mm.registry import HOOKS


@HOOKS.register_module()
class ProgressHook(Hook):
    """A progress bar for each stage, on standard error. `labels` renames the stages."""

    def __init__(self, labels: dict[str, str] | None = None) -> None:
        self.labels = labels or {}
        self._bar: tqdm | None = None

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        stage, done = runner.train_loop.stage, runner.train_loop.stage_step
        if self._bar is None:
            self._bar = tqdm(
                desc=self.labels.get(stage.name, stage.name),
                total=stage.length,
                initial=done,
                unit='step',
                mininterval=0.5 if sys.stderr.isatty() else 15,
                maxinterval=30,
            )
        self._bar.set_postfix(loss=f'{float(outputs.get("loss", "nan")):.2f}', refresh=False)
        self._bar.update()
        if done + 1 == stage.length:
            self._bar.close()
            self._bar = None
