"""Giving a config the model and the test pipeline of a model file."""

import copy
import re
from collections.abc import Mapping
from typing import Any

import torch
from mmengine.config import Config
from mmengine.registry import Registry
from transformers.initialization import no_init_weights

from heart_mm.apis.configs import merge_options
from heart_mm.errors import InputError
from heart_mm.io.files import PathLike
from heart_mm.models.files.allowed_parts import parts_in
from heart_mm.models.files.model_file import ModelFile
from heart_mm.models.files.weights import check_state_dict
from heart_mm.models.weak import ObjectGrounder
from heart_mm.registry import MODELS, TRANSFORMS

MODEL_KEY, PIPELINE_KEY = 'model.grounder', 'test_dataloader.dataset.pipeline'


def merge_model_settings(
    cfg: Config, stored: ModelFile, path: PathLike, options: Mapping[str, Any]
) -> None:
    """Give `cfg` a stored model and its test pipeline, then those `options` that change them."""
    _require_registered(stored.model, path, MODELS)
    _require_registered(stored.pipeline, path, TRANSFORMS, MODELS)  # a step may hold a proposer
    _require_buildable(stored, path)
    cfg.model = {'type': 'VTRDetector', 'grounder': stored.model}
    if is_weak(stored):  # its configs have no teacher around it
        options = {
            re.sub(r'^model\.(grounder\.)?', f'{MODEL_KEY}.', k): x for k, x in options.items()
        }
    changes = {key: x for key, x in options.items() if key.startswith((MODEL_KEY, PIPELINE_KEY))}
    cfg.merge_from_dict({PIPELINE_KEY: stored.pipeline})
    try:
        merge_options(cfg, changes)
    except (KeyError, TypeError) as error:
        raise InputError(f'{path}: the options do not fit its settings ({error}).') from None


def is_weak(stored: ModelFile) -> bool:
    kind = MODELS.module_dict.get(str((stored.model or {}).get('type')), object)
    return isinstance(kind, type) and issubclass(kind, ObjectGrounder)


def _require_registered(cfg: Any, path: PathLike, *registries: Registry) -> None:
    """MMEngine would import and call any dotted name, so a file may name registered parts only."""
    for registry in registries:
        registry.import_from_location()
    for part in parts_in(cfg):
        if not any(str(part['type']) in x.module_dict for x in registries):
            raise InputError(
                f'{path}: needs the part {part["type"]!r}, which is not registered. If it is '
                'yours, also give a config whose custom_imports names its module.'
            )


def _require_buildable(stored: ModelFile, path: PathLike) -> None:
    """Without allocating anything. The model is then no larger than the file's own weights."""
    assert stored.model is not None
    try:
        with torch.device('meta'), no_init_weights():
            own = MODELS.build(copy.deepcopy(stored.model)).state_dict()
        for step in stored.pipeline:
            TRANSFORMS.build(copy.deepcopy(step))
    except Exception as error:  # sizes that do not go together raise nearly anything
        reason = str(error).strip().partition('\n')[0]
        raise InputError(
            f'{path}: its settings make no model ({reason:.200}). Export it again.'
        ) from None
    check_state_dict(own, stored.weights, str(path))
    stored.weights = {
        key: stored.weights[key].to(x.dtype) for key, x in own.items() if key in stored.weights
    }
