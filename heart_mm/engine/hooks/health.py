from collections.abc import Sequence
from dataclasses import asdict
from itertools import batched
from pathlib import Path
from statistics import fmean
from typing import Any

from mmengine.dataset import pseudo_collate
from mmengine.dist import all_gather_object, is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from heart_mm.datasets.domain_pair import seeded
from heart_mm.engine.loops.unreadable import Problem
from heart_mm.engine.work_dir import CHOSEN, candidate_path, require_absent, require_own_candidate
from heart_mm.errors import InputError, VideoError
from heart_mm.evaluation.model_selection import HEALTH, Check, format_health, health_report
from heart_mm.io.files import atomic_write, write_json
from heart_mm.models import Grounder
from heart_mm.models.adaptation.consistency import self_consistency
from heart_mm.models.adaptation.vtr_detector import DomainBatch
from heart_mm.models.files.checkpoints import write_grounder_weights
from heart_mm.registry import HOOKS, MODELS
from heart_mm.structures.data_sample import TARGET

KEY = 'health'
WATCHED = ('pseudo_', 'afa_accuracy_')


@HOOKS.register_module()
class HealthHook(Hook):
    """Scores the model on held-out target samples, without labels, and chooses the one to keep.

    The candidates are the model before any training if it works so, the source model, and the
    teacher at `checks` even intervals. All are saved. List this hook after the EMA's.

    Args:
        view: the `StudentView` under which answers should hold.
        tolerance: as in `choose`. Give 0 if more training is not known to help by itself.
    """

    def __init__(
        self, checks: int = 4, view: dict[str, Any] | None = None, tolerance: float = 0.01
    ) -> None:
        self.count, self.tolerance = checks, tolerance
        self.view = MODELS.build({'type': 'StudentView', **(view or {})})
        self.checks: list[Check] = []
        self._sums: dict[str, float] = {}
        self._steps = 0

    def before_train(self, runner: Runner) -> None:
        if runner.train_dataloader.dataset.held_out is None:
            raise InputError('HealthHook needs a target and train_dataloader.dataset.held_out.')
        loop = runner.train_loop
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

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if runner._resume and KEY in checkpoint:
            checks, self._sums, self._steps = checkpoint[KEY]
            self.checks = [Check(**check) for check in checks]

    def _due(self, steps: int) -> set[int]:
        return {steps * k // self.count for k in range(1, self.count + 1)}

    def _check(self, runner: Runner, name: str) -> None:
        """Each process scores its share, so none waits long for another."""
        loop = runner.train_loop
        model, was_training = loop.model.evaluated, loop.model.evaluated.training
        held_out, size = runner.train_dataloader.dataset.held_out, loop.sampler.batch_size
        batches = list(batched(range(len(held_out)), size, strict=False))
        model.eval()
        own = [self._score(model, held_out, x) for x in batches[runner.rank :: runner.world_size]]
        model.train(was_training)
        loop.unreadable.add([*problems for _, problems in own])
        found = {**part for part in all_gather_object({**scored for scored, _ in own})}

        scores = [found[i][0] if i in found else None for i in range(len(held_out))]
        training = {key: total / self._steps for key, total in self._sums.items()}
        span = fmean([found[i][1] for i in sorted(found)] or [0])
        self.checks = [
            *(x.aligned(scores) for x in self.checks),
            Check(name, scores, span, training),
        ]
        self._sums, self._steps = {}, 0
        path = candidate_path(runner.work_dir, name)
        write_grounder_weights(path, model.state_dict(), cfg=runner.cfg.pretty_text)

    def _score(
        self, model: Grounder, held_out: Any, batch: Sequence[int]
    ) -> tuple[dict[int, tuple[float, float]], list[Problem]]:
        """Each readable sample's score and span. Every candidate meets the same draws."""
        items, sentences, problems = {}, [], []
        with seeded(batch[0]):
            # One more than a batch: each sample's negative query is the next one's sentence.
            for i in (*batch, batch[-1] + 1):
                sample = held_out.indices[i % len(held_out)]
                record = held_out.dataset.get_data_info(sample)['record']
                try:
                    items[i] = held_out.dataset[sample]
                except VideoError as error:  # no other may stand in, since it would have trained
                    problems.append((TARGET, str(record.video), str(error)))
                sentences.append(items[i]['data_samples'].query if i in items else record.query)
            if not (read := [i for i in batch if i in items]):
                return {}, problems
            data = model.data_preprocessor(pseudo_collate([items[i] for i in read]))
            clips = DomainBatch(data['inputs'], data['data_samples'])
            negative_queries = [sentences[i - batch[0] + 1] for i in read]
            found = self_consistency(
                model, clips.weak, clips.sentences, negative_queries, self.view
            )
        return dict(
            zip(read, zip(*(x.tolist() for x in found), strict=True), strict=True)
        ), problems
