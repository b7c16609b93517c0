import copy
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import all_gather_object, all_reduce, barrier
from mmengine.model import is_model_wrapper
from mmengine.runner import BaseLoop, Runner

from heart_mm.datasets.sampler import Phase, StepSampler, derive_seed
from heart_mm.engine.checkpoints import (
    SOURCE,
    log_start,
    read_grounder_weights,
    remove_partial_files,
    require_no_earlier_run,
    write_grounder_weights,
)
from heart_mm.engine.hooks.loop_state import LoopStateHook
from heart_mm.engine.stage import Stage
from heart_mm.engine.step import GuardedSteps
from heart_mm.engine.termination import handling_sigterm, outlive_sigterm
from heart_mm.engine.unreadable import UnreadableVideos
from heart_mm.errors import InputError, Terminated
from heart_mm.models import TeacherStudent
from heart_mm.models.weights import require_fit
from heart_mm.registry import DATASETS, LOOPS

HEAD_FITTING = {
    'steps': 300,
    'optim_wrapper': {'optimizer': {'lr': 1e-3}},
    'param_scheduler': [{'type': 'CosineAnnealingLR', 'by_epoch': False}],
}


@LOOPS.register_module()
class TwoStageLoop(BaseLoop):
    """Trains a `TeacherStudent` on the source, then adapts it to the target.

    One iteration is one optimiser step, with any accumulation inside it, so hooks, schedules and
    checkpoints all count the same thing. What a step draws depends only on the seed and the step.

    Args:
        dataloader: a config whose dataset is a `DomainPair`. It needs no sampler.
        source, adaptation: the arguments of each `Stage`. None is a stage of no steps.
        source_checkpoint: a model already trained on the source. The first stage is then skipped.
        head_fitting: changes to the `Stage` that takes its place if that model lacks a head that
            this one has. Only the head trains.
        step_size: samples from each domain in a step, over all processes. Gradients accumulate
            until it is reached. By default, one batch from each process.
        val_interval: steps between validations, besides the one at the end of each stage.
        source_free: adaptation draws nothing from the source, as when there is none.
        share_clips: a batch holds sentences of the same clip, which is loaded and encoded once.
        max_skipped: this many steps in a row with a value that is not finite stop the run.
        max_unreadable: the share of a domain's videos that may be skipped.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: dict[str, Any],
        source: dict[str, Any] | None,
        adaptation: dict[str, Any] | None,
        source_checkpoint: str | None = None,
        step_size: int | None = None,
        val_interval: int | None = None,
        head_fitting: dict[str, Any] | None = None,
        source_free: bool = False,
        share_clips: bool = False,
        max_skipped: int = 10,
        max_unreadable: float = 0.1,
    ) -> None:
        self.model: TeacherStudent = (
            runner.model.module if is_model_wrapper(runner.model) else runner.model
        )
        self.val_interval = val_interval
        self.stop_training = False
        self.must_save = False  # whether a checkpoint has to follow the step in hand
        self._steps, self._sigterm = GuardedSteps(max_skipped), threading.Event()
        self._iter = self._epoch = 0  # the runner sets both when it resumes
        self._optim_wrapper_cfg = copy.deepcopy(runner.optim_wrapper)
        self._check_config(runner, source_checkpoint)

        loader = dict(dataloader)
        batch_size = loader.pop('batch_size')
        step_size = self._set_accumulation(step_size, batch_size * runner.world_size)
        dataset = DATASETS.build(loader.pop('dataset'))
        sampler = StepSampler(dataset.groups(share_clips), step_size, batch_size)
        sizes = sampler.sizes
        self.unreadable = UnreadableVideos(dataset.video_counts(), max_unreadable)
        self.domains = self._adaptation_domains(sizes, source_free)
        source_size = sizes.get('source', 0)
        epoch_size = sizes.get('target', sizes.get('labelled_target', source_size))
        self.source = Stage.from_cfg('source', source_size / step_size, source)
        self.adaptation = Stage.from_cfg('adaptation', epoch_size / step_size, adaptation)
        if self.model.uses_target and self.adaptation.length and 'target' not in sizes:
            raise InputError('Adaptation needs a target. Set train_dataloader.dataset.target.')
        self._held: list[torch.nn.Parameter] = []  # frozen while a head is fitted
        fitting = Stage.from_cfg(
            'head_fitting', self.source.steps_per_epoch, HEAD_FITTING | (head_fitting or {})
        )
        self._start_from(source_checkpoint, fitting, has_source='source' in sizes)
        if not runner._resume:
            require_no_earlier_run(runner.work_dir, trains_source=self.source.length > 0)
        if runner._load_from:
            self.model._is_init = True  # it replaces every weight, so none need be downloaded
        self.stage = self.source if self.source.length else self.adaptation
        self._has_optimiser = False

        loader.setdefault('worker_init_fn', {'type': outlive_sigterm})  # draws bring their seeds
        loader.setdefault('pin_memory', torch.cuda.is_available())
        loader.update(dataset=dataset, sampler=None, batch_sampler=sampler)
        super().__init__(runner, loader)
        self.sampler: StepSampler = self.dataloader.batch_sampler  # the runner made a copy
        runner.register_hook(LoopStateHook(self), 'HIGHEST')

    @property
    def iter(self) -> int:
        return self._iter

    @property
    def max_iters(self) -> int:
        return self.source.length + self.adaptation.length

    @property
    def epoch(self) -> int:
        return self._epoch

    @property
    def max_epochs(self) -> int:
        return 1  # as in MMEngine's own iteration loop

    @property
    def adapting(self) -> bool:
        return self.stage is self.adaptation

    @property
    def stage_step(self) -> int:
        """Steps of the current stage that came before this one."""
        return self._iter - (self.source.length if self.adapting else 0)

    def run(self) -> torch.nn.Module:
        runner = self.runner
        if not self._has_optimiser:
            self.enter(self.stage)
        # The runner has counted steps, and the wrapper counts batches.
        runner.optim_wrapper.initialize_count_status(self.model, 0, -1)
        phases = [
            Phase('source', self.source.length, ['source']),
            Phase('adaptation', self.adaptation.length, self.domains),
        ]
        # Resuming restores the seed too. All processes deal from the first one's order.
        self.sampler.plan(phases, all_gather_object(runner.seed)[0], self._iter)
        remove_partial_files(runner.work_dir)
        batches = iter(self.dataloader)
        try:
            runner.call_hook('before_train')
            runner.call_hook('before_train_epoch')
            with handling_sigterm(lambda *_: self._sigterm.set()):
                self._take_steps(batches)
        finally:
            if self.dataloader.num_workers:  # they ignore the signal that would end them at exit
                batches._shutdown_workers()
        runner.call_hook('after_train_epoch')
        runner.call_hook('after_train')
        if skipped := self.unreadable.problems():
            runner.logger.warning('\n'.join([f'{len(skipped)} videos were skipped:', *skipped]))
        runner.logger.info(f'Training is done. Its models are in {runner.work_dir}')
        self.model.adapting = False
        return runner.model

    def enter(self, stage: Stage) -> None:
        """Give the runner a new optimiser and schedule for `stage`."""
        runner = self.runner
        self.stage, self._has_optimiser = stage, True
        self.model.adapting = self.adapting
        for parameter in self._held:
            parameter.requires_grad_(self.adapting)
        cfg = stage.optim_wrapper_cfg(self._optim_wrapper_cfg)
        runner.optim_wrapper = runner.build_optim_wrapper(
            {**cfg, 'accumulative_counts': self.accumulation}
        )
        runner.param_schedulers = []  # the runner refuses to scale rates beside a built schedule
        runner.scale_lr(runner.optim_wrapper, self._lr_scaling())
        runner.param_schedulers = stage.build_schedulers(runner.optim_wrapper)

    def _take_steps(self, batches: Iterator[dict[str, Any]]) -> None:
        runner = self.runner
        runner.model.train()
        while not self.stop_training:
            if not self.adapting and self._iter == self.source.length:
                self._finish_source()
            if self._iter >= self.max_iters:
                break
            is_last = self.stage_step + 1 == self.stage.length
            is_due = bool(self.val_interval and (self._iter + 1) % self.val_interval == 0)
            validates = runner.val_loop is not None and (is_due or is_last)
            self._step(batches, saves=validates or is_last)
            if validates:
                with handling_sigterm(signal.SIG_DFL):  # it may be long, and all is saved
                    runner.val_loop.run()
                runner.model.train()

    def _step(self, batches: Iterator[dict[str, Any]], saves: bool) -> None:
        runner = self.runner
        parts = [next(batches) for _ in range(self.accumulation)]
        torch.manual_seed(derive_seed(runner.seed, self.stage.name, self.stage_step, runner.rank))
        runner.call_hook('before_train_iter', batch_idx=self._iter, data_batch=parts[-1])
        outputs = self._steps.take(runner, parts)

        unreadable = self.unreadable.new_in(parts)
        news = torch.tensor([len(unreadable), self._sigterm.is_set()])
        all_reduce(news)
        if news[0]:
            self.unreadable.add(unreadable)
        self.must_save = saves or bool(news[1])
        runner.call_hook(
            'after_train_iter', batch_idx=self._iter, data_batch=parts[-1], outputs=outputs
        )
        self._iter += 1
        if news[1]:
            barrier()  # a launcher ends the others when one exits, and the first is still writing
            raise Terminated(f'Stopped by SIGTERM after step {self._iter}. Go on with --resume.')

    def _finish_source(self) -> None:
        weights = self.model.evaluated.state_dict()
        path = Path(self.runner.work_dir, SOURCE)
        write_grounder_weights(path, weights, cfg=self.runner.cfg.pretty_text)
        self.runner.logger.info(f'The source stage is done. Its model is {path}')
        self.model.start_from(weights)
        history = self.runner.message_hub.log_scalars
        for name in [name for name in history if name.startswith('train/loss_')]:
            del history[name]  # or the log would repeat a term that adaptation does not have
        self.enter(self.adaptation)

    def _start_from(self, source_checkpoint: str | None, fitting: Stage, has_source: bool) -> None:
        if source_checkpoint is not None:
            student, weights = self.model.student, read_grounder_weights(source_checkpoint)
            heads = student.missing_heads(weights)
            require_fit(student.state_dict(), weights | heads, source_checkpoint)
            self.model.start_from(weights | heads)
            log_start(source_checkpoint, weights, heads)
            self.source.steps = 0
            if heads and (fitting.length <= 0 or not has_source):
                raise InputError(
                    f'{source_checkpoint} lacks {min(heads)}, which must not be used untrained. '
                    'Give it a labelled source, and train_cfg.head_fitting some steps.'
                )
            if heads:
                self.source = fitting
                named = student.named_parameters()
                self._held = [p for key, p in named if p.requires_grad and key not in heads]
        elif not has_source:
            if not self.model.student.works_untrained:
                raise InputError(
                    'With no source data there is no model to adapt. '
                    'Give a labelled source, or a model that was trained on one.'
                )
            self.source.steps = 0
        elif self.source.length <= 0:
            raise InputError(
                'The source stage has no steps, so adaptation would start from untrained weights. '
                'Give train_cfg.source some, or set train_cfg.source_checkpoint.'
            )

    def _adaptation_domains(self, sizes: dict[str, int], source_free: bool) -> list[str]:
        unused = {'source': source_free, 'target': not self.model.uses_target}
        domains = [domain for domain in sizes if not unused.get(domain)]
        if 'source' not in domains and (self.model.alignment or not domains):
            raise InputError(
                'Without the source, only labels and pseudo labels can train. Set model.afa, '
                'model.gba, model.mdd and model.cst to None, and keep model.pseudo_labels.'
            )
        return domains

    def _set_accumulation(self, step_size: int | None, batch_size: int) -> int:
        """Settle how many batches of `batch_size`, over all processes, make a step."""
        stated = self._optim_wrapper_cfg.get('accumulative_counts')
        step_size = step_size or batch_size * (stated or 1)
        self.accumulation, remainder = divmod(step_size, batch_size)
        if remainder or stated not in (None, self.accumulation):
            raise InputError(
                f'train_cfg.step_size is {step_size}, which {stated or "whole"} batches of '
                f'{batch_size} (train_dataloader.batch_size x processes) do not add up to. '
                'Change one of them.'
            )
        return step_size

    def _lr_scaling(self) -> dict[str, Any] | None:
        """The runner scales by one batch, and a step holds several."""
        scaling = self.runner.auto_scale_lr
        if not scaling or 'base_batch_size' not in scaling:
            return scaling
        return {**scaling, 'base_batch_size': scaling['base_batch_size'] / self.accumulation}

    @staticmethod
    def _check_config(runner: Runner, source_checkpoint: str | None) -> None:
        if runner.param_schedulers is not None:
            raise InputError(
                'Each stage has its own schedule. Move param_scheduler into train_cfg.source '
                'or train_cfg.adaptation.'
            )
        if source_checkpoint and runner._load_from and not runner._resume:
            raise InputError('Set either load_from or train_cfg.source_checkpoint, not both.')
