from typing import Any

from mmengine.config import Config
from mmengine.logging import print_log
from mmengine.runner import Runner

from heart_mm.datasets.domain_pair import DomainPair
from heart_mm.datasets.sampler import Phase
from heart_mm.engine.loops.stage import Stage
from heart_mm.engine.loops.state import LoopStateHook
from heart_mm.engine.loops.step_loop import StepLoop
from heart_mm.engine.work_dir import require_no_earlier_run
from heart_mm.errors import InputError
from heart_mm.models.weak import ListedNouns, ObjectGrounder
from heart_mm.registry import LOOPS
from heart_mm.structures.data_sample import TARGET


@LOOPS.register_module()
class WeakLoop(StepLoop):
    """Trains an `ObjectGrounder` on the dataset's `target`, which is always read without labels.

    Sentences that have none of the model's nouns are left out.

    Args:
        training: the arguments of its one `Stage`.
        The others are `StepLoop`'s.
    """

    model: ObjectGrounder

    def __init__(
        self,
        runner: Runner,
        dataloader: dict[str, Any],
        training: dict[str, Any],
        step_size: int | None = None,
        val_interval: int | None = None,
        max_skipped: int = 10,
        max_unreadable: float = 0.1,
    ) -> None:
        if dataloader['batch_size'] < 2:
            raise InputError(
                'A clip is compared with the others of its batch. '
                'Set train_dataloader.batch_size to 2 or more.'
            )
        _require_one_proposer(runner.cfg, dataloader)
        super().__init__(
            runner, dataloader, step_size, val_interval, False, max_skipped, max_unreadable
        )
        steps_per_epoch = self.sampler.sizes[TARGET] / self.step_size
        self.stage = Stage.from_cfg('training', steps_per_epoch, training)
        if self.stage.length <= 0:
            raise InputError('Training has no steps. Give train_cfg.training epochs or steps.')
        if not runner._resume:
            require_no_earlier_run(runner.work_dir, trains_source=False)
        if isinstance(self.model.nouns, ListedNouns) and 'model' in runner.cfg:
            runner.cfg.model.nouns.classes = self.model.nouns.classes  # checkpoints need no file
        runner.register_hook(LoopStateHook(self), 'HIGHEST')

    def phases(self) -> list[Phase]:
        return [Phase(self.stage.name, self.stage.length, [TARGET])]

    def _build_dataset(self, cfg: dict[str, Any]) -> DomainPair:
        pair = super()._build_dataset(cfg)
        if list(pair.domains) != [TARGET]:
            raise InputError('Weak grounding has one dataset. Set train_dataloader.dataset.target.')
        records = pair.domains[TARGET].records()
        found = {i: self.model.nouns.find(records[i].query) for i in pair.samples[TARGET]}
        pair.samples[TARGET] = [i for i, nouns in found.items() if nouns]
        if len({frozenset(nouns) for nouns in found.values() if nouns}) < 2:
            raise InputError(
                f'{pair.domains[TARGET].ann_file}: has no two sentences with different nouns, '
                'which is what the model learns from. Add sentences, or check model.nouns.'
            )
        distinct = {*nouns for nouns in found.values()}
        print_log(
            f'Training on the {len(pair.samples[TARGET]):,} of {len(found):,} sentences that have '
            f'a noun. They have {len(distinct):,} different ones.',
            'current',
        )
        return pair


def _require_one_proposer(cfg: Config, dataloader: dict[str, Any]) -> None:
    """A checkpoint answers with the test pipeline, where other features would mean nothing."""
    datasets = [
        cfg[name].dataset for name in ('val_dataloader', 'test_dataloader') if cfg.get(name)
    ]
    datasets.append(dataloader['dataset'].get(TARGET) or {})
    steps = (*dataset.get('pipeline', ()) for dataset in datasets)
    proposers = [step['proposer'] for step in steps if 'proposer' in step]
    if len({(x['type'], x.get('name')) for x in proposers}) > 1:
        raise InputError(
            'Training and testing have different proposers. Give every pipeline, as in '
            'test_dataloader.dataset.pipeline.2.proposer, the same type and name.'
        )
