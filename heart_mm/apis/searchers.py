"""The `Searcher` of a config, a model file, or neither."""

import hashlib
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from heart_mm.apis.configs import read_config
from heart_mm.errors import InputError
from heart_mm.io.feature_store import MODELS, FeatureStore
from heart_mm.io.files import PathLike
from heart_mm.models.grounders.zero_shot.candidates import Detections
from heart_mm.models.grounders.zero_shot.searcher import ZeroShotSearcher
from heart_mm.models.grounders.zero_shot.text_side import TextSide
from heart_mm.models.grounders.zero_shot.tubes import TubeFinder
from heart_mm.search.searcher import Searcher
lazy from heart_mm.apis.loading import load_model
lazy from heart_mm.models import LinkedDetector
lazy from heart_mm.models.files.weights import digest_of
lazy from heart_mm.search.pipeline import PipelineSearcher

DEFAULT_CONFIG = 'heart/owlvit'
PLAIN_STEPS = ['OpenVideo', 'SampleClip', 'DecodeFrames', 'PackTubeInputs']
FINDER_SETTINGS = {'matcher', 'linker', 'key_stride', 'min_keys'}


def open_searcher(
    config: PathLike | None = None,
    weights: PathLike | None = None,
    device: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Searcher[Any, Any]:
    """The arguments are `TubeInferencer`'s."""
    is_pretrained = config is None and weights is None
    if is_pretrained and (searcher := _without_loading(device, options)):
        return searcher
    model, pipeline, cfg = load_model(
        DEFAULT_CONFIG if is_pretrained else config, weights, device, options
    )
    steps = cfg.test_dataloader.dataset.pipeline
    if type(model) is LinkedDetector and _is_plain(steps) and (text := TextSide.of(model)):
        if is_pretrained:
            text.remember(model.towers.files.name, FeatureStore.default())
        return ZeroShotSearcher.of(model, text, pipeline.transforms[2].max_side)
    settings = repr((cfg.to_dict(), digest_of(model.state_dict())))
    return PipelineSearcher(model, pipeline, hashlib.sha256(settings.encode()).hexdigest())


def _without_loading(
    device: str | None, options: Mapping[str, Any] | None
) -> ZeroShotSearcher | None:
    """The pretrained detector, if it has been used before. It is loaded when a frame is new."""
    cfg = read_config(DEFAULT_CONFIG, options, with_imports=False)
    grounder, steps = cfg.model.grounder, cfg.test_dataloader.dataset.pipeline
    others = grounder.keys() - FINDER_SETTINGS - {'type', 'name', 'precision'}
    if (
        grounder.type != 'LinkedDetector'
        or others
        or not _is_plain(steps)
        or 'max_side' not in steps[2]
    ):
        return None
    store = FeatureStore.default()
    if not (text := TextSide.recall(str(grounder.name), store)):
        return None

    @cache
    def loaded() -> Any:
        model = load_model(DEFAULT_CONFIG, None, device, options)[0]
        if TextSide.digest_of(model) != text.digest:
            store.clear(MODELS)
            raise InputError(f'The model {grounder.name} has just changed. Try again.')
        return model

    def detect(frames: np.ndarray) -> Detections:
        return loaded().detect(frames)

    finder = TubeFinder(**{key: grounder[key] for key in grounder.keys() & FINDER_SETTINGS})
    encoder = f'{text.digest} {grounder.get("precision", "auto")}'
    return ZeroShotSearcher(finder, text.queries(), 1.0, detect, encoder, steps[2].max_side, store)


def _is_plain(steps: list[dict[str, Any]]) -> bool:
    """Whether the pipeline only hands the model the frames as they are."""
    return [step['type'] for step in steps] == PLAIN_STEPS
