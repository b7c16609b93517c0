from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from heart_mm.models.files.weights import Weights
from heart_mm.registry import HOOKS

KEY = 'source_encoders'


@HOOKS.register_module()
class MaskedRetrainingHook(Hook):
    """Returns the student's encoders to their source-trained weights, at even intervals.

    Their optimiser state is cleared too. The student's decoder and the teacher carry on.

    Args:
        resets: how many there are in adaptation. One falls half-way; none follows the last step.
    """

    def __init__(self, resets: int = 1) -> None:
        self.resets = resets
        self._source: dict[str, Weights] = {}

    def before_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        loop = runner.train_loop
        if not loop.adapting or self.resets == 0:
            return
        due = {loop.stage.length * k // (self.resets + 1) for k in range(1, self.resets + 1)}
        encoders = loop.model.student.encoders()
        if loop.stage_step == 0:
            self._source = {name: _on_host(x.state_dict()) for name, x in encoders.items()}
        elif loop.stage_step in due:
            for name, encoder in encoders.items():
                encoder.load_state_dict(self._source[name])
                for parameter in encoder.parameters():
                    runner.optim_wrapper.optimizer.state.pop(parameter, None)
            runner.logger.info("The student's encoders are back at their source weights")

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint[KEY] = self._source

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        # The runner has put the whole checkpoint on the device.
        self._source = {name: _on_host(x) for name, x in checkpoint.get(KEY, {}).items()}


def _on_host(weights: Weights) -> Weights:
    return {key: x.to('cpu', copy=True) for key, x in weights.items()}
