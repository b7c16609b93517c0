"""From a config, a model file or both to the model that answers."""

from collections.abc import Mapping
from typing import Any

from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.device import get_device
from mmengine.registry import DefaultScope
from transformers.initialization import no_init_weights

from heart_mm.apis.configs import load_config
from heart_mm.apis.model_settings import merge_model_settings
from heart_mm.datasets.transforms import ExtractRegions, LoadFeatures
from heart_mm.errors import InputError
from heart_mm.io.files import PathLike
from heart_mm.models import Grounder
from heart_mm.models.files.checkpoints import read_grounder_weights
from heart_mm.models.files.model_file import is_model_file
from heart_mm.models.files.stored_models import read_model
from heart_mm.models.files.weights import Weights, check_state_dict
from heart_mm.models.weak import ObjectGrounder
from heart_mm.registry import MODELS, TRANSFORMS


def load_model(
    config: PathLike | None,
    weights: PathLike | None,
    device: str | None,
    options: Mapping[str, Any] | None,
) -> tuple[Grounder | ObjectGrounder, Compose, Config]:
    """With its test pipeline, and the config of both."""
    cfg, state_dict = load_config(config, options) if config else Config(), None
    if weights and config and not is_model_file(weights):
        state_dict = read_grounder_weights(weights)
    elif weights:
        stored = read_model(weights)
        merge_model_settings(cfg, stored, weights, options or {})
        state_dict = stored.weights
    with DefaultScope.overwrite_default_scope('heart_mm'):
        model = _build(cfg.model.get('grounder', cfg.model), state_dict, weights or config)
        pipeline = Compose([TRANSFORMS.build(x) for x in cfg.test_dataloader.dataset.pipeline])
    try:
        model.to(device or get_device()).eval()
    except (RuntimeError, AssertionError) as error:
        reason = str(error).strip().partition('\n')[0]
        raise InputError(f'Cannot use the device {device!r} ({reason}). Try cpu.') from None
    for step in pipeline.transforms:
        if isinstance(step, ExtractRegions | LoadFeatures):
            step.device = next(model.parameters()).device
    return model, pipeline, cfg


def _build(
    cfg: dict[str, Any], state_dict: Weights | None, name: PathLike | None
) -> Grounder | ObjectGrounder:
    with no_init_weights():  # drawing random weights takes seconds, and all are replaced
        model = MODELS.build(cfg)
    if state_dict is not None:
        check_state_dict(model.state_dict(), state_dict, str(name))
        model.load_state_dict(state_dict, assign=True)
    elif model.works_untrained:
        model.init_weights()
    else:
        raise InputError(f'The model of {name} must be trained first. Give its checkpoint.')
    return model
