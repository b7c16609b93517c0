import copy
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import batched
from pathlib import Path
from statistics import fmean
from typing import Any

from mmengine.dataset import Compose, pseudo_collate
from mmengine.dist import all_gather_object, barrier, is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from heart_mm.datasets.base import load_clip
from heart_mm.datasets.domain_pair import seeded
from heart_mm.engine.loops.unreadable import Problem
from heart_mm.engine.work_dir import CHOSEN, candidate_path, require_absent, require_own_candidate
from heart_mm.errors import InputError, VideoError
from heart_mm.evaluation.model_selection import HEALTH, Check, format_health, health_report
from heart_mm.io.files import atomic_write, write_json
from heart_mm.models import Grounder
from heart_mm.models.adaptation.consistency import self_consistency
from heart_mm.models.adaptation.vtr_detector import DomainBatch
from heart_mm.models.files.checkpoints import read_grounder_weights, write_grounder_weights
from heart_mm.registry import HOOKS, MODELS, TRANSFORMS
from heart_mm.structures import Record
from heart_mm.structures.data_sample import TARGET

KEY, SCORE_KEY = 'health', 'health_score'
SCORE_VERSION = 2  # a resumed run scores its candidates again if they had another
WORD = re.compile(r'\w+')
WATCHED = ('pseudo_', 'afa_accuracy_')


@HOOKS.register_module()
class HealthHook(Hook):
    """Scores the model on held-out target samples, without labels, and chooses the one to keep.

    The candidates are the model before any training if it works so, the source model, and the
    teacher at `checks` even intervals. All are saved. List this hook after the EMA's.

    Args:
        view: the view under which answers should hold. By default a `StudentView`.
        tolerance: as in `choose`. Give 0 if more training is not known to help by itself.
        negatives: whether another sentence must get another tube. Not for a model that shows a
            false sentence by its score.
        whole_clips: judge on the test pipeline's clips. Else on the shorter ones of training.
    """

    def __init__(
        self,
        checks: int = 4,
        view: dict[str, Any] | None = None,
        tolerance: float = 0.01,
        negatives: bool = True,
        whole_clips: bool = True,
    ) -> None:
        self.count, self.tolerance = checks, tolerance
        self.negatives, self.whole_clips = negatives, whole_clips
        self.view = MODELS.build({'type': 'StudentView', **(view or {})})
        self.checks: list[Check] = []
        self._sums: dict[str, float] = {}
        self._steps, self._is_stale = 0, False

    def before_train(self, runner: Runner) -> None:
        if runner.train_dataloader.dataset.held_out is None:
            raise InputError('HealthHook needs a target and train_dataloader.dataset.held_out.')
        loop, held_out = runner.train_loop, runner.train_dataloader.dataset.held_out
        self._records = [held_out.dataset.get_data_info(i)['record'] for i in held_out.indices]
        self._pipeline = held_out.dataset.pipeline
        if self.whole_clips:
            tested = runner.cfg.test_dataloader.dataset.pipeline
            self._pipeline = Compose([TRANSFORMS.build(step) for step in tested])
        if not (runner._resume and loop.is_finished):
            require_absent(Path(runner.work_dir, CHOSEN), Path(runner.work_dir, HEALTH))
        steps = self._due(loop.adaptation.length)
        for name in ('pretrained', 'source', *(f'step-{step}' for step in steps)):
            require_own_candidate(candidate_path(runner.work_dir, name))
        if loop.is_finished and Path(runner.work_dir, CHOSEN).exists():
            return
        # A run may be resumed from another folder, in which its earlier candidates lie.
        for name in (check.name for check in self.checks if is_main_process()):
            own, old = (
                candidate_path(x, name) for x in (runner.work_dir, Path(runner._load_from).parent)
            )
            if not own.exists() and not old.exists():
                raise InputError(f'{old} is missing. To resume, keep it beside the checkpoint.')
            if not own.exists():
                with atomic_write(own) as partial:
                    old.copy(partial)
        if self._is_stale:
            barrier()
            model = copy.deepcopy(loop.model.evaluated)
            for check in self.checks:
                weights = read_grounder_weights(candidate_path(runner.work_dir, check.name))
                model.load_state_dict(weights)
                check.scores, check.span = self._judge(runner, model)

    def before_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        loop = runner.train_loop
        if loop.stage_step == 0 and loop.adapting:
            self._check(runner, 'source')
        elif loop.stage_step == 0 and loop.model.student.works_untrained:
            self._check(runner, 'pretrained')

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        loop = runner.train_loop
        if not loop.adapting:
            return
        self._steps += 1
        for name in (name for name in outputs if name.startswith(WATCHED)):
            self._sums[name] = self._sums.get(name, 0.0) + float(outputs[name])
        done = loop.stage_step + 1
        if done in self._due(loop.stage.length):
            self._check(runner, f'step-{done}')

    def after_train(self, runner: Runner) -> None:
        if not self.checks:  # adaptation had no steps
            self._check(runner, 'source')
        if not is_main_process():
            return
        report = health_report(self.checks, self.tolerance)
        # A finished run that is resumed keeps what it has.
        if not (chosen := Path(runner.work_dir, CHOSEN)).exists():
            with atomic_write(chosen) as partial:
                candidate_path(runner.work_dir, report['chosen']).copy(partial)
        if not (health := Path(runner.work_dir, HEALTH)).exists():
            write_json(health, report)
        runner.logger.info(f'Health, without labels:\n{format_health(report)}')

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint[KEY] = [asdict(check) for check in self.checks], self._sums, self._steps
        checkpoint[SCORE_KEY] = SCORE_VERSION

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if runner._resume and KEY in checkpoint:
            checks, self._sums, self._steps = checkpoint[KEY]
            self.checks = [Check(**check) for check in checks]
            self._is_stale = checkpoint.get(SCORE_KEY) != SCORE_VERSION

    def _due(self, steps: int) -> set[int]:
        return {steps * k // self.count for k in range(1, self.count + 1)}

    def _check(self, runner: Runner, name: str) -> None:
        model = runner.train_loop.model.evaluated
        training = {key: total / self._steps for key, total in self._sums.items()}
        self.checks.append(Check(name, *self._judge(runner, model), training))
        self._sums, self._steps = {}, 0
        path = candidate_path(runner.work_dir, name)
        write_grounder_weights(path, model.state_dict(), cfg=runner.cfg.pretty_text)

    def _judge(self, runner: Runner, model: Grounder) -> tuple[list[float | None], float]:
        """Each process scores its share, so none waits long for another."""
        loop, samples, was_training = runner.train_loop, range(len(self._records)), model.training
        known = [i for i in samples if model.knows(self._records[i].query)]
        batches = list(batched(known, loop.sampler.batch_size, strict=False))
        model.eval()
        own = [self._score(model, x) for x in batches[runner.rank :: runner.world_size]]
        model.train(was_training)
        loop.unreadable.add([*problems for _, problems in own])
        found = {**part for part in all_gather_object({**scored for scored, _ in own})}
        span = fmean([found[i][1] for i in sorted(found)] or [0])
        return [found[i][0] if i in found else None for i in samples], span

    def _score(
        self, model: Grounder, batch: Sequence[int]
    ) -> tuple[dict[int, tuple[float, float]], list[Problem]]:
        """Each readable sample's score and span. Every candidate meets the same draws."""
        items, negatives, problems = {}, [], []
        with seeded(batch[0]):
            for i in batch:
                record = self._records[i]
                other = negative_query(self._records, i) if self.negatives else None
                asked = [record, replace(record, query=other)] if other else [record]
                try:
                    items[i], *others = load_clip(self._pipeline, asked, with_answers=False)
                except VideoError as error:  # no other may stand in, since it would have trained
                    problems.append((TARGET, str(record.video), f'{record.origin}: {error}'))
                else:
                    negatives.append(others[0]['data_samples'].query if others else None)
            if not items:
                return {}, problems
            data = model.data_preprocessor(pseudo_collate(list(items.values())))
            clips = DomainBatch(data['inputs'], data['data_samples'])
            found = self_consistency(model, clips.weak, clips.sentences, negatives, self.view)
        return dict(zip(items, zip(*found, strict=True), strict=True)), problems


def negative_query(records: Sequence[Record], index: int) -> str | None:
    """The next sentence that has other words, if there is one."""
    own, *others = (x.query for x in (*records[index:], *records[:index]))
    words = WORD.findall(own.casefold())
    return next((x for x in others if WORD.findall(x.casefold()) != words), None)
