"""Training and testing under MMEngine's own runner, with the checks that should come first."""

import copy
import itertools
import multiprocessing
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any
lazy from multiprocessing import forkserver

from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.model import is_model_wrapper
from mmengine.registry import DefaultScope
from mmengine.runner import Runner
from transformers.initialization import no_init_weights

from heart_mm.apis.configs import dataset_configs
from heart_mm.apis.model_settings import merge_model_settings
from heart_mm.datasets.base import some_videos_may_be_gone
from heart_mm.engine.distributed import join_without_gpus
from heart_mm.engine.loops.resuming import refuse
from heart_mm.engine.work_dir import LAST, owning, require_no_earlier_run
from heart_mm.errors import InputError
from heart_mm.evaluation.protocols import OBJECT_PROTOCOLS
from heart_mm.evaluation.scores import table_rows
from heart_mm.io.files import PathLike
from heart_mm.io.formats.tube_file import check_tube_file_name
from heart_mm.io.outputs import Output
from heart_mm.models.files.checkpoints import read_checkpoint
from heart_mm.models.files.download import WEB
from heart_mm.models.files.model_file import is_model_file
from heart_mm.models.files.stored_models import read_model
from heart_mm.models.files.weights import check_state_dict, evaluated_weights, require_finite
from heart_mm.registry import DATASETS

NO_VALIDATION = dict.fromkeys(('val_cfg', 'val_dataloader', 'val_evaluator'))

_run_numbers = itertools.count(1)


def train(cfg: Config, resume: bool | PathLike = False, seed: int | None = None) -> Runner:
    """Run the config's training. It leaves `last.pth`, and any `source.pth`, in the work folder.

    Args:
        resume: a checkpoint to go on from, or true for that `last.pth` if there is one.
        seed: in place of the config's. A resumed run keeps its own, and refuses another.
    """
    _require_guarded_script()
    cfg = copy.deepcopy(cfg)
    if seed is not None:
        cfg.randomness = {**cfg.get('randomness', {}), 'seed': seed}
    if resume is True:
        # The runner would follow an absolute path, which is wrong once the folder has been copied.
        resume = last if (last := Path(cfg.work_dir, LAST)).exists() else False
    if resume:
        cfg.resume, cfg.load_from = True, str(resume)
    with some_videos_may_be_gone(bool(cfg.get('resume'))):
        require_data(cfg, ['train_dataloader', 'val_dataloader'])
    source_checkpoint = cfg.train_cfg.get('source_checkpoint')
    for checkpoint in (cfg.get('load_from'), source_checkpoint):
        if checkpoint and not checkpoint.startswith(WEB):
            saved = read_checkpoint(checkpoint).get('meta', {}).get('seed', seed)
            if resume and checkpoint == cfg.load_from and seed not in (None, saved):
                refuse(checkpoint, f'other settings: the seed was {saved} and is {seed}')
    # Of several processes, none knows yet that it is the first. The loop takes the folder then.
    with owning(cfg.work_dir) if cfg.get('launcher', 'none') == 'none' else nullcontext():
        if not cfg.get('resume'):
            require_no_earlier_run(cfg.work_dir, trains_source=source_checkpoint is None)
        runner = build_runner(cfg)
        runner.train()
    return runner


def train_with_progress(
    cfg: Config, labels: dict[str, str], results: Iterable[Path] = ()
) -> Runner:
    """Train, or go on training, with one bar, on which `labels` names the stages.

    Args:
        results: files that the caller writes afterwards. Only a finished run may have them.
    """
    cfg.custom_hooks = [*cfg.custom_hooks, {'type': 'ProgressHook', 'labels': labels}]
    cfg.train_cfg.results = list(map(str, results))
    return train(cfg, resume=True, seed=cfg.randomness.seed)


def _require_guarded_script() -> None:
    if getattr(multiprocessing.current_process(), '_inheriting', False):
        raise InputError(
            "A loader's worker has imported your script, which runs it again. "
            "Put its work under `if __name__ == '__main__':`."
        )


def test(
    cfg: Config,
    checkpoint: PathLike,
    dump: PathLike | None = None,
    protocol: str | None = None,
    options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> dict[str, dict[str, Any]]:
    """Score a checkpoint on the config's test set, as rows for `format_table`.

    Args:
        checkpoint: of a training run, or an exported model. That brings its own model settings and
            test pipeline, which only `options` changes.
        dump: a tube file for the predictions. With it, a test set that has no answers is only
            predicted, and there are no rows.
        protocol: in place of the config's.
        overwrite: let `dump` replace a file that is not an earlier dump.
    """
    _require_guarded_script()
    cfg = copy.deepcopy(cfg)
    cfg.load_from, cfg.resume = None, False
    if is_model_file(checkpoint):
        merge_model_settings(cfg, read_model(checkpoint), checkpoint, options or {})
    (dataset,) = require_data(cfg, ['test_dataloader'])
    weights = require_finite(
        evaluated_weights(read_checkpoint(checkpoint)['state_dict']), checkpoint
    )
    cfg.model = cfg.model.get('grounder', cfg.model)  # one copy is enough
    metrics = cfg.test_evaluator
    metrics = cfg.test_evaluator = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
    if protocol is not None:
        kind = 'ObjectMetric' if protocol in OBJECT_PROTOCOLS else 'TubeMetric'
        others = [metric for metric in metrics if metric['type'] != kind]
        metrics = cfg.test_evaluator = [{'type': kind, 'protocol': protocol}, *others]
    out = None
    if dump is not None:
        check_tube_file_name(dump)
        inputs = dataset.ann_file, checkpoint, *{record.video for record in dataset.records()}
        out = Output(dump, 'test', inputs, overwrite)
        has_answers = any(record.answer for record in dataset.records())
        cfg.test_evaluator = [{'type': 'DumpTubes', 'path': str(dump)}, *metrics * has_answers]
    with no_init_weights():  # drawing random weights takes seconds, and all are replaced
        runner = build_runner(cfg)
    model = runner.model.module if is_model_wrapper(runner.model) else runner.model
    check_state_dict(model.state_dict(), weights, str(checkpoint))
    model.load_state_dict(weights, assign=next(model.parameters()).is_cpu)
    with out.writing() if out and is_main_process() else nullcontext():
        return table_rows(runner.test())


def build_runner(cfg: Config) -> Runner:
    timeout = cfg.get('env_cfg', {}).get('dist_cfg', {}).get('timeout')
    join_without_gpus(cfg.get('launcher', 'none'), timeout)
    loaders = (cfg.get(f'{name}_dataloader') or {} for name in ('train', 'val', 'test'))
    start = cfg.get('env_cfg', {}).get('mp_cfg', {}).get('mp_start_method')
    if start == 'forkserver' and any(loader.get('num_workers') for loader in loaders):
        forkserver.ensure_running()  # it imports while the model is built
    # Runners of one name, made within one second, would share their logs.
    name = cfg.get('experiment_name') or Path(cfg.filename or 'run').stem
    cfg.experiment_name = f'{name}-{next(_run_numbers)}'
    return Runner.from_cfg(cfg)


def require_data(cfg: Config, loaders: Iterable[str]) -> list[Any]:
    """Build the loaders' datasets, or report everything that they lack in one error."""
    datasets, problems = [], []
    for part in dataset_configs(cfg, loaders):
        try:
            with DefaultScope.overwrite_default_scope(cfg.get('default_scope')):
                datasets.append(DATASETS.build(copy.deepcopy(part)))
        except InputError as error:
            problems += str(error).splitlines()
    if problems:
        raise InputError('\n'.join(dict.fromkeys(problems)))
    return datasets
