import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine.dataset import pseudo_collate
from mmengine.runner import Runner

from heart_mm.datasets.domain_pair import Draw
from heart_mm.datasets.sampler import Phase
from heart_mm.engine.loops.stage import Stage
from heart_mm.engine.loops.state import TwoStageStateHook
from heart_mm.engine.loops.step_loop import StepLoop
from heart_mm.engine.work_dir import SOURCE, require_absent, require_no_earlier_run
from heart_mm.errors import InputError, InputWarning
from heart_mm.models import VTRDetector
from heart_mm.models.files.checkpoints import (
    log_start,
    read_grounder_weights,
    write_grounder_weights,
)
from heart_mm.models.files.weights import check_state_dict, digest_of
from heart_mm.registry import LOOPS
from heart_mm.structures.data_sample import TARGET
from heart_mm.structures.targets import TubeTargets

EXAMPLES = 48  # of each labelled domain, that a model may look at before it trains
HEAD_FITTING = {
    'steps': 300,
    'optim_wrapper': {'optimizer': {'lr': 1e-3}},
    'param_scheduler': [{'type': 'CosineAnnealingLR', 'by_epoch': False}],
}
NO_LABEL_KEPT = (
    'No pseudo label was kept, so the model has learnt no tube from the target. Train the source '
    'stage for longer, or lower the threshold in model.pseudo_labels.'
)


@LOOPS.register_module()
class TwoStageLoop(StepLoop):
    """Trains a `VTRDetector` on the source, then adapts it to the target.

    Args:
        source, adaptation: the arguments of each `Stage`. None is a stage of no steps.
        source_checkpoint: a model already trained on the source. The first stage is then skipped.
        head_fitting: changes to the `Stage` that takes its place if that model lacks a head that
            this one has. Only the head trains.
        source_free: adaptation draws nothing from the source, as when there is none.
        results: files that will be made of the finished run, and so must not be there before.
        The others are `StepLoop`'s.
    """

    model: VTRDetector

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
        results: Sequence[str] = (),
    ) -> None:
        self._results = results
        if source_checkpoint and runner._load_from and not runner._resume:
            raise InputError('Set either load_from or train_cfg.source_checkpoint, not both.')
        super().__init__(
            runner, dataloader, step_size, val_interval, share_clips, max_skipped, max_unreadable
        )
        sizes, step_size = self.sampler.sizes, self.step_size
        self.domains = self._adaptation_domains(sizes, source_free)
        source_size = sizes.get('source', 0)
        epoch_size = sizes.get('target', sizes.get('labelled_target', source_size))
        self.source = Stage.from_cfg('source', source_size / step_size, source)
        self.adaptation = Stage.from_cfg('adaptation', epoch_size / step_size, adaptation)
        if self.model.uses_target and self.adaptation.length and 'target' not in sizes:
            raise InputError('Adaptation needs a target. Set train_dataloader.dataset.target.')
        self.start: str | None = None  # a hash of the model that it starts from, if it is given one
        self._held: list[torch.nn.Parameter] = []  # frozen while a head is fitted
        fitting = Stage.from_cfg(
            'head_fitting', self.source.steps_per_epoch, HEAD_FITTING | (head_fitting or {})
        )
        self._start_from(source_checkpoint, fitting, has_source='source' in sizes)
        if not runner._resume:
            require_no_earlier_run(runner.work_dir, trains_source=self.source.length > 0)
        self.stage = self.source if self.source.length else self.adaptation
        runner.register_hook(TwoStageStateHook(self), 'HIGHEST')

    def phases(self) -> list[Phase]:
        return [
            Phase('source', self.source.length, ['source']),
            Phase('adaptation', self.adaptation.length, self.domains),
        ]

    @property
    def adapting(self) -> bool:
        return self.stage is self.adaptation

    @property
    def stage_step(self) -> int:
        return self._iter - (self.source.length if self.adapting else 0)

    def run(self) -> torch.nn.Module:
        if not self.is_finished:
            require_absent(*map(Path, self._results))
        if self._iter == 0:
            self._note_sentences()
        model = super().run()
        self.model.adapting = False
        if self.kept_no_label:
            self.runner.logger.warning(NO_LABEL_KEPT)
        return model

    @property
    def kept_no_label(self) -> bool:
        kept = self.runner.message_hub.log_scalars.get('train/pseudo_kept')
        return kept is not None and not kept.max()

    def enter(self, stage: Stage) -> None:
        self.model.adapting = stage is self.adaptation
        for parameter in self._held:
            parameter.requires_grad_(self.model.adapting)
        super().enter(stage)

    def _between_steps(self) -> None:
        if self._iter == 0:
            self._fit_to_examples()
        if not self.adapting and self._iter == self.source.length:
            self._finish_source()

    @property
    def labelled_domains(self) -> list[str]:
        return [domain for domain in self.dataloader.dataset.domains if domain != TARGET]

    def untaught(self) -> list[str]:
        """A line about the target's sentences that the trained weights will not answer, if any."""
        target = self.dataloader.dataset.domains.get(TARGET)
        records = target.records() if target else []
        if not (unknown := [x for x in records if not self.model.student.knows(x.query)]):
            return []
        return [
            f"Adapting cannot help {len(unknown):,} of the target's {len(records):,} sentences, "
            f'such as "{unknown[0].query:.80}" ({unknown[0].origin}). The pretrained detector '
            'answers those, since no two labelled videos have one like them. Word them as the '
            'labels do, or label two videos for each.'
        ]

    def _note_sentences(self) -> None:
        domains = self.dataloader.dataset.domains
        if records := [*domains[x].records() for x in self.labelled_domains]:
            self.model.student.note_sentences(records)
        for line in self.untaught():
            warnings.warn(line, InputWarning, stacklevel=1)

    def _fit_to_examples(self) -> None:
        pair, model, domains = self.dataloader.dataset, self.model, self.labelled_domains

        def examples() -> Iterator[tuple[torch.Tensor, TubeTargets]]:
            for domain in domains:
                for i in pair.samples[domain][:: -(-len(pair.samples[domain]) // EXAMPLES)]:
                    batch = model.data_preprocessor(pseudo_collate(pair[Draw(domain, (i,), i)]))
                    clip = batch['inputs'][0].frames
                    yield clip, TubeTargets.from_samples(batch['data_samples'], clip.device)

        if domains:
            model.student.fit(examples())
        for name, value in model.student.named_buffers():
            model.teacher.get_buffer(name).copy_(value)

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
            heads, self.start = student.missing_heads(weights), digest_of(weights)
            check_state_dict(student.state_dict(), weights | heads, source_checkpoint)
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
