import copy
import signal
import threading
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import torch
from mmengine.dist import all_gather_object, all_reduce, barrier
from mmengine.model import is_model_wrapper
from mmengine.runner import BaseLoop, Runner

from heart_mm.datasets.base import some_videos_may_be_gone
from heart_mm.datasets.domain_pair import DomainPair
from heart_mm.datasets.sampler import Phase, StepSampler, derive_seed
from heart_mm.engine.loops.stage import Stage
from heart_mm.engine.loops.step import GuardedSteps
from heart_mm.engine.loops.step_batches import StepBatches
from heart_mm.engine.loops.termination import handling_sigterm, outlive_sigterm
from heart_mm.engine.loops.unreadable import UnreadableVideos
from heart_mm.engine.work_dir import owning, remove_partial_files
from heart_mm.errors import InputError, Terminated
from heart_mm.evaluation.metrics import require_answers
from heart_mm.registry import DATASETS


class StepLoop(BaseLoop):
    """What the training loops share. A subclass sets `stage`, and says what each step draws.

    One iteration is one optimiser step, with any accumulation inside it, so hooks, schedules and
    checkpoints all count the same thing. What a step draws depends only on the seed and the step.

    Args:
        dataloader: a config whose dataset is a `DomainPair`. It needs no sampler.
        step_size: samples from each domain in a step, over all processes. Gradients accumulate
            until it is reached. By default, one batch from each process.
        val_interval: steps between validations, besides the one at the end of each stage.
        share_clips: a batch holds sentences of the same clip, which is loaded and encoded once.
        max_skipped: this many steps in a row with a value that is not finite stop the run.
        max_unreadable: the share of a domain's videos that may be skipped.
    """

    stage: Stage

    def __init__(
        self,
        runner: Runner,
        dataloader: dict[str, Any],
        step_size: int | None,
        val_interval: int | None,
        share_clips: bool,
        max_skipped: int,
        max_unreadable: float,
    ) -> None:
        self.model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        self.val_interval = val_interval
        self.stop_training = False
        self.must_save = False  # whether a checkpoint has to follow the step in hand
        self._steps, self._sigterm = GuardedSteps(max_skipped), threading.Event()
        self._iter = self._epoch = 0  # the runner sets both when it resumes
        self._optim_wrapper_cfg = copy.deepcopy(runner.optim_wrapper)
        self._has_optimiser = False
        if runner.param_schedulers is not None:
            raise InputError(
                'Each stage has its own schedule. Move param_scheduler into a stage of train_cfg, '
                'beside its epochs or steps.'
            )
        if runner._load_from:
            self.model._is_init = True  # it replaces every weight, so none need be downloaded

        loader = dict(dataloader)
        batch_size = loader.pop('batch_size')
        self.step_size = self._set_accumulation(step_size, batch_size * runner.world_size)
        with some_videos_may_be_gone(runner._resume):
            dataset = self._build_dataset(loader.pop('dataset'))
        self.unreadable = UnreadableVideos(dataset.video_counts(), max_unreadable)
        sampler = StepSampler(dataset.groups(share_clips), self.step_size, batch_size)
        loader.setdefault('worker_init_fn', {'type': outlive_sigterm})  # draws bring their seeds
        loader.setdefault('pin_memory', torch.cuda.is_available())
        loader.update(dataset=dataset, sampler=None, batch_sampler=sampler)
        super().__init__(runner, loader)
        self.sampler: StepSampler = self.dataloader.batch_sampler  # the runner made a copy

    @abstractmethod
    def phases(self) -> list[Phase]:
        """One for each stage."""

    @property
    def iter(self) -> int:
        return self._iter

    @property
    def max_iters(self) -> int:
        return sum(phase.steps for phase in self.phases())

    @property
    def epoch(self) -> int:
        return self._epoch

    @property
    def max_epochs(self) -> int:
        return 1  # as in MMEngine's own iteration loop

    @property
    def stage_step(self) -> int:
        """Steps of the current stage that came before this one."""
        return self._iter

    @property
    def is_finished(self) -> bool:
        return self._iter >= self.max_iters

    def run(self) -> torch.nn.Module:
        with some_videos_may_be_gone(self.runner._resume):
            if validation := self.runner.val_loop:
                require_answers(validation.dataloader.dataset, validation.evaluator.metrics)
        with owning(self.runner.work_dir):
            return self._run()

    def _run(self) -> torch.nn.Module:
        runner = self.runner
        if not self._has_optimiser:
            self.enter(self.stage)
        # The runner has counted steps, and the wrapper counts batches.
        runner.optim_wrapper.initialize_count_status(self.model, 0, -1)
        # Resuming restores the seed too. All processes deal from the first one's order.
        self.sampler.plan(self.phases(), all_gather_object(runner.seed)[0], self._iter)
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
        return runner.model

    def enter(self, stage: Stage) -> None:
        """Give the runner a new optimiser and schedule for `stage`."""
        runner = self.runner
        self.stage, self._has_optimiser = stage, True
        cfg = stage.optim_wrapper_cfg(self._optim_wrapper_cfg)
        runner.optim_wrapper = runner.build_optim_wrapper(
            {**cfg, 'accumulative_counts': self.accumulation}
        )
        runner.param_schedulers = []  # the runner refuses to scale rates beside a built schedule
        runner.scale_lr(runner.optim_wrapper, self._lr_scaling())
        runner.param_schedulers = stage.build_schedulers(runner.optim_wrapper)

    def _build_dataset(self, cfg: dict[str, Any]) -> DomainPair:
        return DATASETS.build(cfg)

    def _between_steps(self) -> None:
        """Before each step, and after the last. A subclass may enter its next stage here."""

    def _take_steps(self, batches: Iterator[dict[str, Any]]) -> None:
        runner = self.runner
        runner.model.train()
        while not self.stop_training:
            self._between_steps()
            if self.is_finished:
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
        places = range(runner.rank, runner.world_size * self.accumulation, runner.world_size)
        seeds = [derive_seed(runner.seed, self.stage.name, self.stage_step, x) for x in places]
        torch.manual_seed(seeds[0])
        runner.call_hook('before_train_iter', batch_idx=self._iter, data_batch=parts[-1])
        outputs = self._steps.take(runner, StepBatches(self.model, parts, seeds))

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
