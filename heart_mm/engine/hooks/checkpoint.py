import time
from typing import Any

from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner

from heart_mm.engine.work_dir import LAST
from heart_mm.models.files.checkpoints import FORMAT
from heart_mm.models.files.model_file import FORMAT_KEY
from heart_mm.registry import HOOKS


@HOOKS.register_module()
class LastCheckpointHook(CheckpointHook):
    """Replaces `last.pth` whole: every `interval` steps, tenth of the run and `minutes`.

    It also does at the end of each stage, before validation and on SIGTERM.
    """

    def __init__(self, interval: int = 1000, minutes: float = 30) -> None:
        backend = {'backend': 'heart_mm_atomic'}
        super().__init__(interval, by_epoch=False, filename_tmpl=LAST, backend_args=backend)
        self.minutes = minutes
        self._saved_at = self._stepped_at = time.monotonic()

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        done, now = runner.iter + 1, time.monotonic()
        next_chance, self._stepped_at = 2 * now - self._stepped_at, now
        if (
            runner.train_loop.must_save
            or (self.interval > 0 and done % self.interval == 0)
            or done % max(1, runner.max_iters // 10) == 0
            or next_chance - self._saved_at > 60 * self.minutes
        ):
            runner.logger.info(f'Saving the checkpoint of step {done}')
            self._save_checkpoint(runner)  # the first process alone writes, and waits for none
            self._saved_at = now

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint['meta'][FORMAT_KEY] = FORMAT
