"""The whole job on the generated benchmark, beside a fair control."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config

from heart_mm.apis.configs import load_config, merge_options
from heart_mm.apis.report import REPORT, write_report
from heart_mm.apis.runs import NO_VALIDATION, require_data, test, train_with_progress
from heart_mm.datasets.domain_pair import DomainPair
from heart_mm.datasets.synthetic.shapes import FPS
from heart_mm.engine.work_dir import CHOSEN, LAST, SOURCE, owning
from heart_mm.evaluation.model_selection import HEALTH
from heart_mm.io.files import PathLike, read_json, write_json
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.io.outputs import Output
from heart_mm.visualization.comparison import write_comparison

RECIPE, CONTROL, SHIFT = 'heart_plus/stcat_tiny', 'heart_plus/stcat_tiny_source_only', 'appearance'
RESULTS, VIDEO = 'results.json', 'before_after.mp4'
ROWS = 'source_only', 'adapted'
CLIPS_SHOWN = 8


def run_demo(
    work_dir: PathLike,
    seed: int = 0,
    options: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Train, adapt, score and draw. A demo that was interrupted goes on where it stopped.

    `options` changes the config of the recipe, and that of the control where it has the same part.
    """
    folder = Path(work_dir)
    makers = {RESULTS: 'demo', VIDEO: 'demo', REPORT: 'report'} | {
        f'{x}.jsonl': 'test' for x in ROWS
    }
    outputs = {name: Output(folder / name, x, overwrite=overwrite) for name, x in makers.items()}
    with owning(folder):
        return _run_demo(folder, seed, dict(options or {}), outputs, overwrite)


def _run_demo(
    folder: Path, seed: int, options: dict[str, Any], outputs: dict[str, Output], overwrite: bool
) -> dict[str, Any]:
    recipe = load_config(RECIPE, options, folder / 'adapted')  # refuses an option that fits neither
    control = load_config(CONTROL, work_dir=folder / 'source_only')
    for cfg in (recipe, control):
        merge_options(cfg, benchmark_options(cfg, folder / 'data', SHIFT, seed, options))
    source_model = Path(recipe.train_cfg.source_checkpoint or Path(recipe.work_dir, SOURCE))
    control.train_cfg.source_checkpoint = str(source_model)

    _say('Generating videos')
    (test_set,) = require_data(recipe, ['test_dataloader'])
    train_with_progress(recipe, {'source': 'Training on the source', 'adaptation': 'Adapting'})
    train_with_progress(control, {'adaptation': 'Control: as many steps without the target'})

    _say('Scoring')
    dumps = {name: folder / f'{name}.jsonl' for name in ROWS}
    adapted = test(recipe, Path(recipe.work_dir, CHOSEN), dumps['adapted'], overwrite=overwrite)
    unadapted = test(
        control, Path(control.work_dir, LAST), dumps['source_only'], overwrite=overwrite
    )
    results = {
        'protocol': adapted['all']['protocol'],
        'whole_clip': adapted['whole_clip'],
        'source_only': unadapted['all'],
        'adapted': adapted['all'],
        'source_model': test(recipe, source_model)['all'],
        'truth': os.path.relpath(test_set.ann_file, folder),
        'health': read_json(Path(recipe.work_dir, HEALTH)),
    }
    recipe.test_dataloader.dataset.domain = 'source'
    results['source_at_home'] = test(recipe, source_model)['all']
    with outputs[RESULTS].writing() as path:
        write_json(path, results)

    # The first sentence of the first videos, not the clips that flatter the recipe.
    first_of_video = {r.video: r for r in reversed(read_tube_file(test_set.ann_file))}
    answers = {
        'before: source only': read_tube_file(dumps['source_only']),
        'after: adapted': read_tube_file(dumps['adapted']),
    }
    with outputs[VIDEO].writing() as path:
        write_comparison(path, [*first_of_video.values()][::-1][:CLIPS_SHOWN], answers, FPS)
    write_report(folder, overwrite=overwrite)
    return results


def benchmark_options(
    cfg: Config, data_root: Path, shift: str, seed: int, options: Mapping[str, Any]
) -> dict[str, Any]:
    """What turns a tiny config to one shift, and those of `options` whose part it has."""
    parts = DomainPair.parts(cfg.train_dataloader.dataset)
    datasets = [*(f'train_dataloader.dataset.{name}' for name in parts), 'test_dataloader.dataset']
    return {
        **{f'{key}.data_root': str(data_root) for key in datasets},
        **{f'{key}.domain': shift for key in datasets if not key.endswith('.source')},
        **NO_VALIDATION,
        'randomness': {'seed': seed},
        **{key: value for key, value in options.items() if has_part(cfg, key)},
    }


def has_part(cfg: Any, key: str) -> bool:
    """Whether the dotted key is a setting of a part that is there and switched on."""
    *path, last = key.split('.')
    for name in path:
        if isinstance(cfg, list | tuple):
            cfg = {str(label): x for i, x in enumerate(cfg) for label in (i, x.get('type'))}
        cfg = cfg.get(name) or {}
    return bool(cfg) and (path != ['model'] or cfg.get(last, True) is not None)


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
