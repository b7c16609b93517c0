"""What a checkpoint holds of a loop, and what the loop takes from one."""

from functools import cached_property
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from heart_mm.engine.loops.resuming import (
    HINT,
    fingerprint,
    refuse,
    require_same_data,
    require_same_settings,
)
from heart_mm.engine.loops.stage import Stage
from heart_mm.engine.work_dir import require_no_earlier_run
from heart_mm.errors import InputError
from heart_mm.models.files.checkpoints import log_start
from heart_mm.models.files.weights import Weights, check_state_dict, evaluated_weights
lazy from heart_mm.engine.loops.step_loop import StepLoop
lazy from heart_mm.engine.loops.two_stage import TwoStageLoop


class LoopStateHook(Hook):
    """On resuming, gives the runner the optimiser of the stage that the checkpoint was saved in."""

    def __init__(self, loop: StepLoop) -> None:
        self.loop = loop

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint['meta']['stage'] = self.loop.stage.name
        checkpoint['meta']['step_size'] = self.loop.step_size
        checkpoint['meta']['data'] = self._data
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
                f'{stage.name} stage. {HINT}'
            )
        self._require_same_run(runner, meta)
        self._fit(weights, runner._load_from)
        loop.unreadable.seen = checkpoint.get('unreadable', {})
        loop.enter(stage)

    @cached_property
    def _data(self) -> dict[str, tuple[int, str]]:
        domains = self.loop.dataloader.dataset.domains
        return {name: fingerprint(dataset.records()) for name, dataset in domains.items()}

    def _require_same_run(self, runner: Runner, meta: dict[str, Any]) -> None:
        """Checkpoints of 0.5.0 record only their settings."""
        path, step_size = runner._load_from, self.loop.step_size
        if Path(path).parent.resolve() != Path(runner.work_dir).resolve():
            require_no_earlier_run(runner.work_dir, meta['stage'] not in ('adaptation', 'training'))
        require_same_settings(meta.get('cfg', ''), runner.cfg.pretty_text, path)
        if (before := meta.get('step_size', step_size)) != step_size:
            refuse(
                path,
                f'other settings: a step had {before} samples and has {step_size} '
                '(train_cfg.step_size, or else train_dataloader.batch_size x processes)',
            )
        files = {name: x.ann_file for name, x in self.loop.dataloader.dataset.domains.items()}
        require_same_data(meta.get('data', {}), self._data, files, path)

    def _fit(self, weights: Weights, path: str) -> Weights:
        """Refuse what MMEngine would only warn of. Gives what the checkpoint may lack."""
        check_state_dict(self.loop.model.state_dict(), weights, path)
        return {}

    def _stage_of(self, meta: dict[str, Any]) -> Stage:
        return self.loop.stage


class TwoStageStateHook(LoopStateHook):
    loop: TwoStageLoop

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        super().before_save_checkpoint(runner, checkpoint)
        checkpoint['meta']['source_steps'] = self.loop.source.length
        checkpoint['meta']['start'] = self.loop.start

    def _require_same_run(self, runner: Runner, meta: dict[str, Any]) -> None:
        super()._require_same_run(runner, meta)
        if self.loop.start and self.loop.start != meta.get('start', self.loop.start):
            refuse(runner._load_from, 'another model to start from (train_cfg.source_checkpoint)')
        self.loop.start = meta.get('start')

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
        return source
