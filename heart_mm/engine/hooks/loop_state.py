from typing import TYPE_CHECKING, Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from heart_mm.engine.checkpoints import log_start
from heart_mm.errors import InputError
from heart_mm.models.adaptation.teacher_student import evaluated_weights

if TYPE_CHECKING:
    from heart_mm.engine.loop import TwoStageLoop


class LoopStateHook(Hook):
    """On resuming, gives the runner the optimiser of the stage that the checkpoint was saved in."""

    def __init__(self, loop: 'TwoStageLoop') -> None:
        self.loop = loop

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint['meta'].update(stage=self.loop.stage.name, source_steps=self.loop.source.length)
        checkpoint['unreadable'] = self.loop.unreadable.seen

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        loop, meta = self.loop, checkpoint.get('meta', {})
        if not runner._resume:
            weights = checkpoint.get('state_dict', {})
            heads = {}
            if loop.stage is loop.source and 'teacher_is_current' not in weights:
                heads = loop.model.student.missing_heads(weights)  # the source stage trains them
            log_start(runner._load_from, evaluated_weights(weights), heads)
            weights |= heads
            return
        meta.pop('config', None)  # the runner would execute it
        if 'stage' not in meta:
            raise InputError(
                'This checkpoint holds weights, not a run to resume. '
                'Give it as train_cfg.source_checkpoint or load_from.'
            )
        if meta['stage'] == 'adaptation':
            loop.source.steps = meta['source_steps']  # that stage is over, however long it was
        elif loop.source.name != meta['stage']:
            raise InputError(
                f'The saved run is in the {meta["stage"]} stage, and this one would start with the '
                f'{loop.source.name} stage. Resume with the options that the run began with.'
            )
        elif loop.source.length < meta['iter']:
            raise InputError(
                f"The saved run is at step {meta['iter']} of the source stage, past this config's "
                f'{loop.source.length}. Resume with the options that the run began with.'
            )
        loop.unreadable.seen = checkpoint.get('unreadable', {})
        loop.enter(loop.adaptation if meta['stage'] == 'adaptation' else loop.source)
