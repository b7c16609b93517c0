"""The whole job on the generated benchmark, beside a fair control."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config

from heart_mm.apis.configs import load_config
from heart_mm.apis.runs import require_data, test, train
from heart_mm.datasets.formats.tube_file import read_tube_file
from heart_mm.datasets.shapes import FPS
from heart_mm.engine.checkpoints import LAST, SOURCE
from heart_mm.errors import InputError
from heart_mm.files import PathLike, read_json, replacing
from heart_mm.visualization.comparison import write_comparison

RESULTS, SETTINGS, VIDEO = 'results.json', 'settings.json', 'before_after.mp4'
HEART_ONLY = ('model.pseudo_labels', 'model.afa', 'model.gba', 'custom_hooks.1')
CLIPS_SHOWN = 8


def run_demo(
    work_dir: PathLike, seed: int = 0, options: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Train, adapt, score and draw. A demo that was interrupted goes on where it stopped.

    `options` changes the config of HEART, and that of the control where it has the same part.
    """
    folder = Path(work_dir)
    _claim(folder, {'seed': seed, 'options': dict(options or {})})
    heart = _config('heart/stcat_tiny', folder, 'adapted', seed, options)
    shared = {key: x for key, x in (options or {}).items() if not key.startswith(HEART_ONLY)}
    control = _config('heart/stcat_tiny_source_only', folder, 'source_only', seed, shared)
    source_model = Path(heart.train_cfg.source_checkpoint or Path(heart.work_dir, SOURCE))
    control.train_cfg.source_checkpoint = str(source_model)

    _say('Generating videos')
    (test_set,) = require_data(heart, ['test_dataloader'])
    _train(heart, {'source': 'Training on the source', 'adaptation': 'Adapting with HEART'})
    _train(control, {'adaptation': 'Control: as many steps without the target'})

    _say('Scoring')
    dumps = {name: folder / f'{name}.jsonl' for name in ('source_only', 'adapted')}
    adapted = test(heart, Path(heart.work_dir, LAST), dumps['adapted'])
    results = {
        'protocol': adapted['all']['protocol'],
        'whole_clip': adapted['whole_clip'],
        'source_only': test(control, Path(control.work_dir, LAST), dumps['source_only'])['all'],
        'adapted': adapted['all'],
        'source_model': test(heart, source_model)['all'],
    }
    heart.test_dataloader.dataset.domain = 'source'
    results['source_at_home'] = test(heart, source_model)['all']
    _write_json(folder / RESULTS, results)

    # The first sentence of the first videos, not the clips that flatter HEART.
    first_of_video = {r.video: r for r in reversed(read_tube_file(test_set.ann_file))}
    answers = {
        'before: source only': read_tube_file(dumps['source_only']),
        'after: HEART': read_tube_file(dumps['adapted']),
    }
    write_comparison(folder / VIDEO, [*first_of_video.values()][::-1][:CLIPS_SHOWN], answers, FPS)
    return results


def _config(
    name: str, folder: Path, run: str, seed: int, options: Mapping[str, Any] | None
) -> Config:
    datasets = [f'train_dataloader.dataset.{domain}' for domain in ('source', 'target')]
    settings: dict[str, Any] = {
        **{f'{d}.data_root': str(folder / 'data') for d in (*datasets, 'test_dataloader.dataset')},
        **dict.fromkeys(('val_cfg', 'val_dataloader', 'val_evaluator')),
        'randomness': {'seed': seed},
    }
    return load_config(name, {**settings, **(options or {})}, folder / run)


def _train(cfg: Config, labels: dict[str, str]) -> None:
    cfg.custom_hooks = [*cfg.custom_hooks, {'type': 'ProgressHook', 'labels': labels}]
    train(cfg, resume=True)


def _claim(folder: Path, settings: dict[str, Any]) -> None:
    """Resuming under other settings would report the earlier run as the new one."""
    path = folder / SETTINGS
    if path.exists() and read_json(path) != json.loads(json.dumps(settings)):
        raise InputError(f'{folder} holds a demo with other settings. Give another --work-dir.')
    _write_json(path, settings)


def _write_json(path: Path, value: Any) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(value, indent=2) + '\n')


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
