"""Grounding sentences in videos, from Python."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.device import get_device
from mmengine.infer import BaseInferencer
from mmengine.registry import DefaultScope
from tqdm import tqdm
from transformers.initialization import no_init_weights

from heart_mm.apis.configs import load_config, packaged_configs
from heart_mm.apis.queries import Queries, read_queries
from heart_mm.apis.stored_models import adopt, read_model
from heart_mm.datasets.base import pipeline_input
from heart_mm.datasets.formats.tube_file import tube_row
from heart_mm.datasets.transforms.text import SentenceTransform
from heart_mm.engine.checkpoints import read_grounder_weights
from heart_mm.errors import InputError, VideoError
from heart_mm.files import PathLike
from heart_mm.models import Grounder
from heart_mm.models.model_file import is_model_file
from heart_mm.models.weights import Weights, require_fit
from heart_mm.registry import MODELS, TRANSFORMS
from heart_mm.structures import Record, Tube
from heart_mm.visualization.render import check_render, render_tubes

DEFAULT_CONFIG = 'heart/owlvit'


class Clip(NamedTuple):
    """One segment of one video, and every record that asks about it, by position."""

    records: dict[int, Record]
    data: dict[str, Any] | VideoError


class Answer(NamedTuple):
    position: int
    record: Record
    error: str | None = None


class TubeInferencer(BaseInferencer):
    """Finds tubes. Sentences about one clip share its decoding and its frames' features.

    Args:
        model: a config's path or packaged name. A checkpoint needs none, and with neither this is
            the pretrained detector.
        weights: an exported model or a training checkpoint. The first always brings its own
            settings, and the second does if there is no config.
        device: by default a GPU if there is one.
        options: changes to `model.grounder` and the test pipeline, by a config's dotted keys.
    """

    preprocess_kwargs: ClassVar[set[str]] = {'keep_going', 'progress'}
    visualize_kwargs: ClassVar[set[str]] = {'render'}
    show_progress = False  # MMEngine's bar writes to standard output

    def __init__(
        self,
        model: PathLike | None = None,
        weights: PathLike | None = None,
        device: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.cfg = (
            load_config(model or DEFAULT_CONFIG, options) if model or not weights else Config()
        )
        state_dict = None
        if weights and model and not is_model_file(weights):
            state_dict = read_grounder_weights(weights)
        elif weights:
            stored = read_model(weights)
            adopt(self.cfg, stored, weights, options or {})
            state_dict = stored.weights
        with DefaultScope.overwrite_default_scope('heart_mm'):
            self.model = self._build(state_dict, weights or model)
            self.pipeline = self._init_pipeline(self.cfg)
        try:
            self.model.to(device or get_device()).eval()
        except (RuntimeError, AssertionError) as error:
            reason = str(error).strip().partition('\n')[0]
            raise InputError(f'Cannot use the device {device!r} ({reason}). Try cpu.') from None

    def __call__(  # type: ignore[override]
        self,
        inputs: Queries,
        sentences: str | Sequence[str] | None = None,
        *,
        render: PathLike | None = None,
        keep_going: bool = False,
        progress: bool = False,
        return_datasamples: bool = False,
    ) -> dict[str, Any]:
        """Ground `sentences` in the video `inputs`, or else the queries that `inputs` holds.

        Queries are a tube file's path, or its lines as dicts. In the result, `predictions` holds
        one such dict for each query, in order, or a `Record` with `return_datasamples`.

        Args:
            render: an MP4 to draw the tubes of one video into. `visualization` is its path.
            keep_going: list an unreadable video in `errors` and leave its queries unanswered.
            progress: show a bar on standard error.
        """
        records = read_queries(inputs, sentences)
        if render is not None:
            check_render(render, records)
        options = {'render': render, 'keep_going': keep_going, 'progress': progress}
        return super().__call__(records, return_datasamples, **options)

    @staticmethod
    def list_models(scope: str | None = None, patterns: str = r'.*') -> list[str]:
        return packaged_configs()

    def preprocess(  # type: ignore[override]
        self, inputs: list[Record], batch_size: int, keep_going: bool, progress: bool
    ) -> Iterator[Clip]:
        clips: dict[Any, dict[int, Record]] = {}
        for position, record in enumerate(inputs):
            key = os.path.realpath(record.video), record.segment, record.fps
            clips.setdefault(key, {})[position] = record
        for records in tqdm(clips.values(), 'Grounding', unit='clip', disable=not progress):
            first = next(iter(records.values()))
            try:
                yield Clip(records, self.pipeline(pipeline_input(first)))
            except VideoError as error:
                if not keep_going:
                    raise
                yield Clip(records, error)

    @torch.inference_mode()
    def forward(self, inputs: Clip) -> list[Answer]:  # type: ignore[override]
        records, data = inputs
        if isinstance(data, VideoError):
            return [Answer(i, record, f'{record.origin}: {data}') for i, record in records.items()]
        sample = data['data_samples']
        frames = self.model.data_preprocessor.normalise(data['inputs'].frames)
        with self.model.autocast():
            texts = [self.model.encode_text([self._sentence(r)]) for r in records.values()]
        found = self.model.find_tubes([frames], texts, [sample.frame_ids], [sample.ori_shape])
        return [
            Answer(position, replace(record, segment=sample.segment, answer=_tidy(tube)))
            for (position, record), (tube,) in zip(records.items(), found, strict=True)
        ]

    def visualize(  # type: ignore[override]
        self, inputs: list[Record], preds: list[Answer], render: PathLike | None
    ) -> Path | None:
        if render is None or any(answer.error for answer in preds):
            return None
        render_tubes(render, [answer.record for answer in sorted(preds)])
        return Path(render)

    def postprocess(  # type: ignore[override]
        self, preds: list[Answer], visualization: Path | None, return_datasample: bool
    ) -> dict[str, Any]:
        records = [answer.record for answer in sorted(preds)]
        return {
            'predictions': records if return_datasample else [tube_row(r) for r in records],
            'visualization': visualization,
            'errors': [answer.error for answer in sorted(preds) if answer.error],
        }

    def _sentence(self, record: Record) -> str:
        sentence = pipeline_input(record)['query']
        for step in self.pipeline.transforms:
            sentence = step.change(sentence) if isinstance(step, SentenceTransform) else sentence
        return sentence

    def _init_pipeline(self, cfg: Config) -> Compose:
        return Compose([TRANSFORMS.build(step) for step in cfg.test_dataloader.dataset.pipeline])

    def _build(self, state_dict: Weights | None, name: PathLike | None) -> Grounder:
        with no_init_weights():  # drawing random weights takes seconds, and all are replaced
            model: Grounder = MODELS.build(self.cfg.model.get('grounder', self.cfg.model))
        if state_dict is not None:
            require_fit(model.state_dict(), state_dict, str(name))
            model.load_state_dict(state_dict, assign=True)
        elif model.works_untrained:
            model.init_weights()
        else:
            raise InputError(f'The model of {name} must be trained first. Give its checkpoint.')
        return model


def _tidy(tube: Tube) -> Tube:
    """Cut to its span, with boxes to a hundredth of a pixel."""
    tube = tube.trimmed()
    return replace(tube, boxes=tube.boxes.round(2))
