"""Training and testing under MMEngine's own runner, with the checks that should come first."""

import copy
from collections.abc import Iterable
from typing import Any

from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmengine.runner import Runner

from heart_mm.engine.checkpoints import read_checkpoint, require_no_earlier_run
from heart_mm.errors import InputError
from heart_mm.evaluation.metrics import table_rows
from heart_mm.files import PathLike
from heart_mm.registry import DATASETS


def train(cfg: Config) -> Runner:
    """Run the config's training. It leaves `source.pth` and `last.pth` in the work folder."""
    if not cfg.get('resume'):
        require_no_earlier_run(cfg.work_dir)
    require_data(cfg, ['train_dataloader', 'val_dataloader'])
    for checkpoint in (cfg.get('load_from'), cfg.train_cfg.get('source_checkpoint')):
        if checkpoint and '://' not in checkpoint:
            read_checkpoint(checkpoint)
    runner = Runner.from_cfg(cfg)
    runner.train()
    return runner


def test(
    cfg: Config, checkpoint: PathLike, dump: PathLike | None = None
) -> dict[str, dict[str, float]]:
    """Score a checkpoint on the config's test set, as rows for `format_table`.

    `dump` names a tube file for the predictions. With it, a test set that has no answers is only
    predicted, and there are no rows.
    """
    cfg = copy.deepcopy(cfg)
    cfg.load_from, cfg.resume = str(checkpoint), False
    (dataset,) = require_data(cfg, ['test_dataloader'])
    read_checkpoint(checkpoint)
    if dump is not None:
        metrics = cfg.test_evaluator
        metrics = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
        records = (dataset.get_data_info(i)['record'] for i in range(len(dataset)))
        has_answers = any(record.answer for record in records)
        cfg.test_evaluator = [{'type': 'DumpTubes', 'path': str(dump)}, *metrics * has_answers]
    return table_rows(Runner.from_cfg(cfg).test())


def require_data(cfg: Config, loaders: Iterable[str]) -> list[Any]:
    """Build the loaders' datasets, or report everything that they lack in one error."""
    datasets, problems = [], []
    for loader in filter(cfg.get, loaders):
        dataset = cfg[loader].dataset
        parts = [dataset]
        if dataset.type == 'DomainPair':
            parts = [dataset.source]
            if dataset.get('target'):
                parts.append({**dataset.target, 'labelled': False})
        for part in parts:
            try:
                with DefaultScope.overwrite_default_scope(cfg.get('default_scope')):
                    datasets.append(DATASETS.build(copy.deepcopy(part)))
            except InputError as error:
                problems += str(error).splitlines()
    if problems:
        raise InputError('\n'.join(dict.fromkeys(problems)))
    return datasets
