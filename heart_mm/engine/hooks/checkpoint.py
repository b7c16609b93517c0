from typing import Any

from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner

from heart_mm.engine.checkpoints import FORMAT, LAST
from heart_mm.models.model_file import FORMAT_KEY
from heart_mm.registry import HOOKS


@HOOKS.register_module()
class LastCheckpointHook(CheckpointHook):
    """Replaces `last.pth` whole, every `interval` steps and at the end of each stage."""

    def __init__(self, interval: int = 1000) -> None:
        backend = {'backend': 'heart_mm_atomic'}
        super().__init__(interval, by_epoch=False, filename_tmpl=LAST, backend_args=backend)

    def is_last_train_iter(self, runner: Runner) -> bool:
        return runner.train_loop.stage_step + 1 == runner.train_loop.stage.length

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint['meta'][FORMAT_KEY] = FORMAT
