"""The whole job on a user's own files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config

from heart_mm.apis.configs import load_config, merge_options
from heart_mm.apis.fitting import clean_as_tested, fit_to_data, fit_to_model, fitted_options
from heart_mm.apis.model_settings import is_weak, merge_model_settings
from heart_mm.apis.runs import NO_VALIDATION, require_data, train_with_progress
from heart_mm.datasets.base import some_videos_may_be_gone
from heart_mm.engine.loops.two_stage import NO_LABEL_KEPT, TwoStageLoop
from heart_mm.engine.work_dir import (
    ADAPTED_MODEL,
    CHOSEN,
    LAST,
    SOURCE,
    SOURCE_MODEL,
    SUMMARY,
    candidate_path,
    owning,
    require_absent,
    require_no_earlier_run,
)
from heart_mm.errors import InputError
from heart_mm.evaluation.model_selection import HEALTH
from heart_mm.io.files import PathLike, read_json, write_json
from heart_mm.models.files.model_file import ModelFile
from heart_mm.models.files.stored_models import export_model, read_model

PRETRAINED, TINY, FULL_SIZE = 'heart_plus/owlvit', 'heart_plus/stcat_tiny', 'heart_plus/stcat_i2o'
ALIGNMENT = 'afa', 'gba', 'mdd', 'cst'
LABELS = {'source': 'Training on the source', 'adaptation': 'Adapting to the target'}


def adapt(
    target: PathLike,
    work_dir: PathLike,
    source: PathLike | None = None,
    checkpoint: PathLike | None = None,
    config: PathLike | None = None,
    seed: int = 0,
    resume: bool = False,
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any] | None:
    """Adapt a model to the tube file `target`, whose labels are not read, and export it.

    The result is the health report, or None if the config has no `HealthHook`.

    Args:
        source: a labelled tube file. It trains the model first, unless there is a `checkpoint`.
        config: the recipe. By default it suits the checkpoint, or else the pretrained detector.
    """
    folder = Path(work_dir)
    results = [folder / name for name in (SOURCE_MODEL, ADAPTED_MODEL, SUMMARY)]
    is_resumed = resume and (folder / LAST).exists()
    if not is_resumed:
        require_absent(*results)
    with some_videos_may_be_gone(is_resumed):
        cfg = _configure(target, folder, source, checkpoint, config, seed, options or {})
    has_choice = any(hook['type'] == 'HealthHook' for hook in cfg.custom_hooks)
    with owning(folder):
        if not is_resumed:
            require_no_earlier_run(folder, trains_source=checkpoint is None)
        loop = train_with_progress(cfg, LABELS, results).train_loop
        # A finished run that is resumed keeps the results that it has.
        if not results[0].exists():
            start = candidate_path(folder, 'source') if has_choice else checkpoint
            export_model(start or folder / SOURCE, results[0])
        if not results[1].exists():
            export_model(folder / (CHOSEN if has_choice else LAST), results[1])
        if not results[2].exists():
            write_json(results[2], _what_was_done(loop, checkpoint))
    return read_json(folder / HEALTH) if has_choice else None


def _what_was_done(loop: TwoStageLoop, checkpoint: PathLike | None) -> list[str]:
    pair, videos = loop.dataloader.dataset, loop.unreadable.totals

    def data(domain: str) -> str:
        return f'{len(pair.domains[domain]):,} sentences about {videos[domain]:,} videos'

    model = loop.model.student
    start = 'the pretrained detector' if model.works_untrained else f'a new {type(model).__name__}'
    lines = [f'Started from {checkpoint or start}.']
    if loop.source.length:
        lines.append(
            f'Trained it for {loop.source.length:,} steps on the source: {data("source")}.'
        )
    beside = ', beside the source' if 'source' in loop.domains else ''
    held = f' Of these sentences, {len(pair.held_out)} only judged it.' if pair.held_out else ''
    lines.append(
        f'Adapted it for {loop.adaptation.length:,} steps to the target{beside}: '
        f'{data("target")}, with no labels.{held}'
    )
    lines += [NO_LABEL_KEPT] * loop.kept_no_label
    return lines + [f'Skipped {problem}' for problem in loop.unreadable.problems()]


def _configure(
    target: PathLike,
    folder: Path,
    source: PathLike | None,
    checkpoint: PathLike | None,
    config: PathLike | None,
    seed: int,
    options: Mapping[str, Any],
) -> Config:
    stored = read_model(checkpoint) if checkpoint else None
    if stored and is_weak(stored):
        raise InputError(
            f'{checkpoint}: a weakly supervised model is not adapted itself. Give it to '
            '`heart-mm ground --queries`, and give the tubes that it writes as --source.'
        )
    settings = {**NO_VALIDATION, 'randomness': {'seed': seed}, **options}
    cfg = load_config(config or _recipe_for(stored), settings, folder)
    domains = cfg.train_dataloader.dataset
    if not domains.get('target') or not any(map(cfg.model.get, ('pseudo_labels', *ALIGNMENT))):
        raise InputError(f'{config} does not adapt. Give a config such as {TINY}.')
    source_pipeline = (domains.get('source') or domains.target).pipeline
    domains.source = _tube_file(source, source_pipeline) if source else None
    domains.target = _tube_file(target, domains.target.pipeline)
    if (domains.get('labelled_target') or {}).get('type') == 'ShapesDataset':
        raise InputError(f'{config} also trains on generated videos. Give a config such as {TINY}.')
    if not source:  # nothing to align the target with
        cfg.model.update(dict.fromkeys(ALIGNMENT))
    datasets = require_data(cfg, ['train_dataloader'])

    if stored and checkpoint:
        parts = {key: part for key, part in cfg.model.items() if key != 'grounder'}
        merge_model_settings(cfg, stored, checkpoint, options)
        cfg.model.update(parts)
        cfg.train_cfg.source_checkpoint = str(checkpoint)
        fit_to_model(cfg)
    elif source and cfg.get('fit_to_data'):
        fit_to_data(cfg, datasets[0].records(), **cfg.fit_to_data)
    merge_options(cfg, fitted_options(cfg, options))
    if stored:
        clean_as_tested(cfg)
    return cfg


def _recipe_for(stored: ModelFile | None) -> str:
    if stored is None or stored.model is None or stored.model['type'] == 'LinkedDetector':
        return PRETRAINED
    backbone = stored.model.get('backbone', {'type': 'SmallConvNet'})
    return TINY if backbone['type'] == 'SmallConvNet' else FULL_SIZE


def _tube_file(path: PathLike, pipeline: list[dict[str, Any]]) -> dict[str, Any]:
    steps = [dict(step) for step in pipeline]
    return {'type': 'TubeFileDataset', 'ann_file': str(Path(path).absolute()), 'pipeline': steps}
