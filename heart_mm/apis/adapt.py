"""The whole job on a user's own files."""

import copy
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config

from heart_mm.apis.configs import load_config, merge_options
from heart_mm.apis.fitting import clean_as_tested, fit_to_data, fit_to_model, fitted_options
from heart_mm.apis.labelling import held_back, mean_viou, worth_labelling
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
from heart_mm.errors import InputError, InputWarning
from heart_mm.evaluation.model_selection import HEALTH
from heart_mm.io.files import PathLike, read_json, write_json
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.models.files.model_file import ModelFile
from heart_mm.models.files.stored_models import export_model, read_model
from heart_mm.structures import Record

FEATURES, PRETRAINED = 'heart_plus/features', 'heart_plus/owlvit'
TINY, FULL_SIZE = 'heart_plus/stcat_tiny', 'heart_plus/stcat_i2o'
RECIPES = frozendict(FeatureHead=FEATURES, LinkedDetector=PRETRAINED)
NO_LABELS = (
    'With no labelled clip at all, adapting is slow and has shown no clear gain. '
    'A dozen labelled clips, given as --labelled, help far more.'
)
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
    labelled: PathLike | None = None,
) -> dict[str, Any] | None:
    """Adapt a model to the tube file `target`, whose labels are not read, and export it.

    The result is the health report, or None if the config has no `HealthHook`.

    Args:
        source: a labelled tube file. It trains the model first, unless there is a `checkpoint`.
        labelled: a tube file of some labelled target clips. A few are held back to score by.
        config: the recipe. By default it suits the checkpoint. Without one it trains the head on
            stored features, or with no labels at all adapts the pretrained detector.
    """
    folder = Path(work_dir)
    results = [folder / name for name in (SOURCE_MODEL, ADAPTED_MODEL, SUMMARY)]
    is_resumed = resume and (folder / LAST).exists()
    if not is_resumed:
        require_absent(*results)
    few = read_tube_file(labelled) if labelled else []
    held = held_back(few)
    labels = {'source': source and _dataset(source)}
    if labelled:
        trained = [i for i in range(len(few)) if i not in held]
        domain = 'labelled_target' if source or checkpoint else 'source'
        labels[domain] = _dataset(labelled) | ({'indices': trained} if trained else {})
    with some_videos_may_be_gone(is_resumed):
        cfg, recipe = _configure(target, folder, labels, checkpoint, config, seed, options or {})
    has_choice = any(hook['type'] == 'HealthHook' for hook in cfg.custom_hooks)
    with owning(folder):
        if not is_resumed:
            require_no_earlier_run(folder, trains_source=checkpoint is None)
        advice = []
        if not (source or labelled or checkpoint) and cfg.model.grounder.type == 'LinkedDetector':
            advice = [NO_LABELS, *_to_label(target)]
            warnings.warn('\n'.join(advice), InputWarning, stacklevel=1)
        loop = train_with_progress(cfg, LABELS, results).train_loop
        # A finished run that is resumed keeps the results that it has.
        if not results[0].exists():
            start = candidate_path(folder, 'source') if has_choice else checkpoint
            export_model(start or folder / SOURCE, results[0])
        if not results[1].exists():
            export_model(folder / (CHOSEN if has_choice else LAST), results[1])
        if not results[2].exists():
            lines = [_which_recipe(recipe), *_what_was_done(loop, checkpoint, bool(source))]
            if labelled:
                before = results[0] if source or checkpoint else None
                lines.append(_real_scores([few[i] for i in held], before, results[1], cfg))
            write_json(results[2], lines + advice)
    return read_json(folder / HEALTH) if has_choice else None


def _to_label(target: PathLike) -> list[str]:
    chosen = worth_labelling(read_tube_file(target, with_answers=False))
    return ['Most worth labelling:', *(f'  {x.origin}: {x.video.name}: {x.query}' for x in chosen)]


def _which_recipe(recipe: str) -> str:
    if (name := recipe.removesuffix('.py')).startswith('heart_plus/'):
        paper = name.replace('heart_plus/', 'heart/')
        return f"Recipe: {name}, which is our own. The paper's HEART is --config {paper}."
    return f'Recipe: {name}' + (", the paper's HEART." if name.startswith('heart/') else '.')


def _real_scores(held: list[Record], before: Path | None, after: Path, cfg: Config) -> str:
    if not held:
        return 'Too few videos are labelled to hold any back, so there is no real score.'
    detector = cfg.model.grounder.get('detector') or cfg.model.grounder
    options = {'model.grounder.name': detector.name} if not before and 'name' in detector else None
    return (
        f'On {len(held)} labelled sentences that were held back, m_vIoU went from '
        f'{mean_viou(held, before, options):.1f}{" for the pretrained detector" * (not before)} to '
        f'{mean_viou(held, after):.1f}.{" So few give only a rough figure." * (len(held) < 20)}'
    )


def _what_was_done(loop: TwoStageLoop, checkpoint: PathLike | None, has_source: bool) -> list[str]:
    pair, videos = loop.dataloader.dataset, loop.unreadable.totals

    def data(domain: str) -> str:
        return f'{len(pair.domains[domain]):,} sentences about {videos[domain]:,} videos'

    model = loop.model.student
    start = 'the pretrained detector' if model.works_untrained else f'a new {type(model).__name__}'
    lines = [f'Started from {checkpoint or start}.']
    labels = 'the source' if has_source else 'the labelled clips'
    if loop.source.length:
        lines.append(f'Trained it for {loop.source.length:,} steps on {labels}: {data("source")}.')
    beside = f', beside {labels}' if 'source' in loop.domains else ''
    held = f' Of these sentences, {len(pair.held_out)} only judged it.' if pair.held_out else ''
    lines.append(
        f'Adapted it for {loop.adaptation.length:,} steps to the target{beside}: '
        f'{data("target")}, with no labels.{held}'
    )
    if 'labelled_target' in loop.domains:
        lines.append(f'Those steps also learnt the labelled clips: {data("labelled_target")}.')
    lines += [NO_LABEL_KEPT] * loop.kept_no_label + loop.untaught()
    return lines + [f'Skipped {problem}' for problem in loop.unreadable.problems()]


def _configure(
    target: PathLike,
    folder: Path,
    labels: dict[str, Any],
    checkpoint: PathLike | None,
    config: PathLike | None,
    seed: int,
    options: Mapping[str, Any],
) -> tuple[Config, str]:
    """With the recipe's name. `labels` has the dataset of each labelled domain."""
    source = labels['source']
    stored = read_model(checkpoint) if checkpoint else None
    if stored and is_weak(stored):
        raise InputError(
            f'{checkpoint}: a weakly supervised model is not adapted itself. Give it to '
            '`heart-mm ground --queries`, and give the tubes that it writes as --source.'
        )
    settings = {**NO_VALIDATION, 'randomness': {'seed': seed}, **options}
    recipe = str(config or _recipe_for(stored, has_labels=bool(source)))
    cfg = load_config(recipe, settings, folder)
    domains = cfg.train_dataloader.dataset
    if not domains.get('target') or not any(map(cfg.model.get, ('pseudo_labels', *ALIGNMENT))):
        raise InputError(f'{config} does not adapt. Give a config such as {TINY}.')
    source_pipeline = (domains.get('source') or domains.target).pipeline
    for domain, dataset in labels.items():
        domains[domain] = dataset and dataset | {'pipeline': copy.deepcopy(source_pipeline)}
    domains.target = _dataset(target) | {'pipeline': copy.deepcopy(domains.target.pipeline)}
    if (domains.get('labelled_target') or {}).get('type') == 'ShapesDataset':
        raise InputError(f'{config} also trains on generated videos. Give a config such as {TINY}.')
    if not source:  # nothing to align the target with
        cfg.model.update(dict.fromkeys(ALIGNMENT))
    datasets = require_data(cfg, ['train_dataloader'])

    if stored and checkpoint:
        parts = {key: part for key, part in cfg.model.items() if key != 'grounder'}
        kinds = [x.get('type') for x in (stored.model or {}, cfg.model.grounder)]
        if kinds.count('FeatureHead') == 1:  # the one reads cells, and the other pixels
            raise InputError(f'{recipe} is for another kind of model. Leave out --config.')
        merge_model_settings(cfg, stored, checkpoint, options)
        cfg.model.update(parts)
        cfg.train_cfg.source_checkpoint = str(checkpoint)
        fit_to_model(cfg)
    elif source and cfg.get('fit_to_data'):
        fit_to_data(cfg, datasets[0].records(), **cfg.fit_to_data)
    merge_options(cfg, fitted_options(cfg, options))
    if stored:
        clean_as_tested(cfg)
    return cfg, recipe


def _recipe_for(stored: ModelFile | None, has_labels: bool) -> str:
    if stored is None or stored.model is None:
        return FEATURES if has_labels and not stored else PRETRAINED
    backbone = stored.model.get('backbone', {'type': 'SmallConvNet'})
    by_size = TINY if backbone['type'] == 'SmallConvNet' else FULL_SIZE
    return RECIPES.get(stored.model['type'], by_size)


def _dataset(path: PathLike) -> dict[str, Any]:
    return {'type': 'TubeFileDataset', 'ann_file': str(Path(path).absolute())}
