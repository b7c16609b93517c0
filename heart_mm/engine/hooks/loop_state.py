"""What a checkpoint holds of a loop, and what the loop takes from one."""

from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from heart_mm.engine.checkpoints import log_start
from heart_mm.engine.stage import Stage
from heart_mm.errors import InputError
from heart_mm.models.adaptation.teacher_student import evaluated_weights
from heart_mm.models.weights import Weights, require_fit
lazy from heart_mm.engine.loop import TwoStageLoop
lazy from heart_mm.engine.step_loop import StepLoop

SAME_OPTIONS = 'Resume with the options that the run began with.'


class LoopStateHook(Hook):
    """On resuming, gives the runner the optimiser of the stage that the checkpoint was saved in."""

    def __init__(self, loop: StepLoop) -> None:
        self.loop = loop

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint['meta']['stage'] = self.loop.stage.name
        checkpoint['unreadable'] = self.loop.unreadable.seen

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        loop, meta = self.loop, checkpoint.get('meta', {})
        weights = checkpoint.get('state_dict', {})
        if not runner._resume:
            heads = self._fit(weights, runner._load_from)
            log_start(runner._load_from, evaluated_weights(weights), heads)
            weights |= heads
            return
        meta.pop('config', None)  # the runner would execute it
        if 'stage' not in meta:
            raise InputError(
                'This checkpoint holds weights, not a run to resume. '
                'Give it as train_cfg.source_checkpoint or load_from.'
            )
        stage = self._stage_of(meta)
        if stage.name != meta['stage']:
            raise InputError(
                f'The saved run is in the {meta["stage"]} stage, and this one would start with the '
                f'{stage.name} stage. {SAME_OPTIONS}'
            )
        self._fit(weights, runner._load_from)
        loop.unreadable.seen = checkpoint.get('unreadable', {})
        loop.enter(stage)

    def _fit(self, weights: Weights, path: str) -> Weights:
        """Refuse what MMEngine would only warn of. Gives what the checkpoint may lack."""
        require_fit(self.loop.model.state_dict(), weights, path)
        return {}

    def _stage_of(self, meta: dict[str, Any]) -> Stage:
        return self.loop.stage


class TwoStageStateHook(LoopStateHook):
    loop: TwoStageLoop

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        super().before_save_checkpoint(runner, checkpoint)
        checkpoint['meta']['source_steps'] = self.loop.source.length

    def _fit(self, weights: Weights, path: str) -> Weights:
        """The model checks the weights as it loads them. The source stage trains missing heads."""
        if self.loop.stage is self.loop.source and 'teacher_is_current' not in weights:
            return self.loop.model.student.missing_heads(weights)
        return {}

    def _stage_of(self, meta: dict[str, Any]) -> Stage:
        source = self.loop.source
        if meta['stage'] == 'adaptation':
            source.steps = meta['source_steps']  # that stage is over, however long it was
            return self.loop.adaptation
        if source.name == meta['stage'] and source.length < meta['iter']:
            raise InputError(
                f"The saved run is at step {meta['iter']} of the source stage, past this config's "
                f'{source.length}. {SAME_OPTIONS}'
            )
        return source
