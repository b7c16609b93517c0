"""From a checkpoint of STCAT's, TubeDETR's or MDETR's authors to a model file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch

from heart_mm.apis.configs import load_config
from heart_mm.errors import InputError
from heart_mm.io.files import PathLike
from heart_mm.io.outputs import Output, made_from
from heart_mm.models.files.model_file import ModelFile
from heart_mm.models.files.released.files import Released, read_released
from heart_mm.models.files.released.keys import MDETR_KEYS, STCAT_KEYS, TUBEDETR_KEYS
from heart_mm.models.files.released.mdetr import SETTING, convert_mdetr
from heart_mm.models.files.stored_models import with_hub_files
from heart_mm.models.files.weights import Weights, mismatched_keys
from heart_mm.models.layers.positions import sine_code
from heart_mm.registry import MODELS

KEYS = {'STCAT': STCAT_KEYS, 'TubeDETR': TUBEDETR_KEYS, 'MDETR': MDETR_KEYS}
STCAT_CONFIGS = {301: 'supervised/stcat_vidstg', 201: 'supervised/stcat_hcstvg_v1'}  # by time codes
# TubeDETR's ablations change its arithmetic, and most of them none of its keys.
RELEASED_ARGS = {
    'fast': True,
    'fast_mode': '',
    'no_tsa': False,
    'no_time_embed': False,
    'learn_time_embed': False,
    'dilation': False,
    'pass_pos_and_query': True,
    'position_embedding': 'sine',
    'nheads': 8,
}

Settings = tuple[dict[str, Any], list[dict[str, Any]], list[str]]  # model, pipeline, notes


@dataclass
class Imported:
    """What `import_weights` found. Each key of the file is in `loaded` or in `left_out`."""

    model: str
    entry: str
    loaded: list[str]
    left_out: list[str]
    notes: list[str]

    def __str__(self) -> str:
        modules = dict.fromkeys(re.sub(r'\.(weight|bias)$', '', key) for key in self.left_out)
        lines = [
            f'{self.model}, from "{self.entry}": {len(self.loaded)} tensors loaded, and '
            f'{len(self.left_out)} that it does not use left out:',
            *(f'  {module}' for module in modules),
        ]
        return '\n'.join(lines + self.notes)


def import_weights(
    file: PathLike,
    out: PathLike,
    resolution: int | None = None,
    stride: int | None = None,
    text_encoder: str | None = None,
    overwrite: bool = False,
) -> Imported:
    """Write `file` as a model that `ground`, `test` and `train` take.

    Args:
        resolution, stride: in place of the file's own. STCAT's files record no resolution.
        text_encoder: a folder with RoBERTa's config and tokenizer, in place of huggingface.co.
    """
    output = Output(out, made_from('import-weights', file), [file], overwrite)
    released = read_released(file)
    stored, notes = convert(released, file, resolution, stride, text_encoder)
    with output.writing():
        with_hub_files(stored).write(out)
    keys = KEYS[released.model]
    loaded = [key for key in released.weights if keys.rename(key)]
    left_out = [key for key in released.weights if not keys.rename(key)]
    return Imported(released.model, released.entry, loaded, left_out, notes)


def convert(
    released: Released,
    file: PathLike,
    resolution: int | None = None,
    stride: int | None = None,
    text_encoder: str | None = None,
) -> tuple[ModelFile, list[str]]:
    """The model with the settings that its weights do not show, and those settings in words."""
    for name, value in (('--resolution', resolution), ('--stride', stride)):
        if value is not None and value < 1:
            raise InputError(f'{name} is {value}. Give a positive number.')
    if stride and released.model != 'TubeDETR':
        raise InputError(f"{file} is {released.model}'s, which has no stride. Leave --stride out.")
    if released.model == 'MDETR':
        return _mdetr(released, file, text_encoder)

    keys = KEYS[released.model]
    unknown = [key for key in released.weights if not (keys.rename(key) or keys.is_unused(key))]
    _refuse(unknown, file, released.model, 'belong to no part of it')
    weights = keys.convert(released.weights)
    if released.model == 'STCAT':
        model, pipeline, notes = _stcat(weights, resolution, text_encoder)
    else:
        model, pipeline, notes = _tubedetr(
            weights, released.args, file, resolution, stride, text_encoder
        )
    own = _empty_weights(model)
    for key in own.keys() & weights.keys():
        if key.endswith('time.table'):
            weights[key] = _lengthened(weights[key], len(own[key]))
    names = {keys.rename(key): key for key in released.weights}
    wrong = [names.get(key, key) for key in mismatched_keys(own, weights)]
    _refuse(wrong, file, released.model, 'are missing, extra or of another shape')
    weights = {key: x.to(own[key].dtype) for key, x in weights.items()}
    return ModelFile(weights, model, pipeline), notes


def _stcat(weights: Weights, resolution: int | None, text_encoder: str | None) -> Settings:
    rows = len(weights.get('time.table', ()))
    config = STCAT_CONFIGS.get(rows, STCAT_CONFIGS[301])
    model, pipeline = _recipe(config, text_encoder)
    model['max_frames'] = max(rows - 1, 300)
    resize = _step(pipeline, 'ResizeClip')
    resize['short_side'] = resolution or resize['short_side']
    notes = [f'Frames and sentences are prepared as in {config}, at {resize["short_side"]} pixels.']
    if resolution is None:
        notes.append("STCAT's files record no resolution. For a 416 model, give --resolution 416.")
    return model, pipeline, notes


def _tubedetr(
    weights: Weights,
    args: dict[str, Any],
    file: PathLike,
    resolution: int | None,
    stride: int | None,
    text_encoder: str | None,
) -> Settings:
    for name, value in RELEASED_ARGS.items():
        if args.get(name, value) != value:
            raise InputError(
                f'{file}: was trained with {name}={args[name]!r}, a variant that is not built '
                f'here. Give a model with {name}={value!r}.'
            )
    stride, resolution = stride or args.get('stride'), resolution or args.get('resolution')
    if not stride or not resolution:
        raise InputError(
            f'{file}: records no stride or no resolution. Give --stride and --resolution: '
            'the released models have 4 and 352, or 2 and 224.'
        )
    model, pipeline = _recipe('supervised/tubedetr_vidstg', text_encoder)
    weights['trained_stride'] = torch.tensor(stride)
    sampling = _step(pipeline, 'SampleAtRate')
    sampling['fps'] = args.get('fps', sampling['fps'])
    sampling['num_frames'] = args.get('video_max_len', sampling['num_frames'])
    rows = len(weights.get('time.table', ()))
    if sampling['num_frames'] > rows > 0:  # the authors' code would answer window by window
        sampling['num_frames'] = rows
    model.update(stride=stride, max_frames=max(rows, 200))
    _step(pipeline, 'ResizeClip').update(short_side=resolution, max_side=round(resolution * 5 / 3))
    notes = [
        f'Stride {stride}, {resolution} pixels, {sampling["fps"]} frames a second and at most '
        f'{sampling["num_frames"]}.',
        'It has no actionness head. A HEART config fits one on the source before it adapts.',
    ]
    return model, pipeline, notes


def _mdetr(
    released: Released, file: PathLike, text_encoder: str | None
) -> tuple[ModelFile, list[str]]:
    weights = convert_mdetr(released.weights)
    own = _empty_weights(_recipe('supervised/tubedetr_vidstg', text_encoder)[0])
    fresh = ('cross_encoder.fast_', 'time.', 'boundary_head.', 'trained_stride')
    wanted = {key: x for key, x in own.items() if not key.startswith(fresh)}
    _refuse(
        mismatched_keys(wanted, weights), file, 'MDETR', 'are missing, extra or of another shape'
    )
    note = f'It finds no spans, so it is only a start for training. Give it as {SETTING}.'
    return ModelFile(weights, None, []), [note]


def _recipe(name: str, text_encoder: str | None) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    cfg = load_config(name).to_dict()
    model = cfg['model']['grounder']
    del model['pretrained'], model['backbone']['pretrained']
    model['text_encoder']['name'] = text_encoder or model['text_encoder']['name']
    return model, cfg['test_pipeline']


def _step(pipeline: list[dict[str, Any]], kind: str) -> dict[str, Any]:
    return next(step for step in pipeline if step['type'] == kind)


def _empty_weights(model: dict[str, Any]) -> Weights:
    with torch.device('meta'):
        return MODELS.build(model).state_dict()


def _lengthened(table: torch.Tensor, rows: int) -> torch.Tensor:
    """The file's time codes and then fresh ones, so that every config's model can load them."""
    return torch.cat([table, sine_code(torch.arange(rows), table.shape[-1])[len(table) :]])


def _refuse(keys: Iterable[str], file: PathLike, model: str, fault: str) -> None:
    if keys := list(keys):
        raise InputError(
            f'{file}: looks like {model}, but {len(keys)} tensors {fault}, such as '
            f'{", ".join(keys[:3])}. Only its released form on ResNet-101 can be read.'
        )
