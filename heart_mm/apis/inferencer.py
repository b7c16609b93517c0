"""Grounding sentences in videos, from Python."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import Compose, pseudo_collate
from mmengine.device import get_device
from mmengine.infer import BaseInferencer
from mmengine.registry import DefaultScope
from tqdm import tqdm
from transformers.initialization import no_init_weights

from heart_mm.apis.configs import load_config, packaged_configs
from heart_mm.apis.model_settings import merge_model_settings
from heart_mm.datasets.base import load_clip
from heart_mm.datasets.transforms import ExtractRegions
from heart_mm.errors import InputError, VideoError
from heart_mm.io.files import PathLike, version_of
from heart_mm.io.formats.tube_file import SECONDS_KEY, tube_row, with_noun, with_shape
from heart_mm.io.outputs import Output
from heart_mm.io.queries import Queries, read_queries, videos_below
from heart_mm.io.validation import segment_within
from heart_mm.io.video import Video
from heart_mm.models import Grounder
from heart_mm.models.files.checkpoints import read_grounder_weights
from heart_mm.models.files.model_file import is_model_file
from heart_mm.models.files.stored_models import read_model
from heart_mm.models.files.weights import Weights, check_state_dict
from heart_mm.models.weak import ObjectGrounder
from heart_mm.registry import MODELS, TRANSFORMS
from heart_mm.search.ranking import ranked
from heart_mm.search.windows import WHOLE_UP_TO, search_in_windows
from heart_mm.structures import Record, Span, Tube
from heart_mm.visualization.render import render_output, render_tubes

DEFAULT_CONFIG = 'heart/owlvit'

Clip = dict[int, Record]  # every record that asks about one segment of one video, by position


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
        window: seconds. A video of over twice this length is searched in windows of it. 0 never
            does that. By default it is the longest clip that the model trained on.
    """

    preprocess_kwargs: ClassVar[set[str]] = {'progress'}
    forward_kwargs: ClassVar[set[str]] = {'keep_going'}
    visualize_kwargs: ClassVar[set[str]] = {'render'}
    show_progress = False  # MMEngine's bar writes to standard output

    def __init__(
        self,
        model: PathLike | None = None,
        weights: PathLike | None = None,
        device: str | None = None,
        options: Mapping[str, Any] | None = None,
        window: float | None = None,
    ) -> None:
        if window is not None and not 0 <= window < math.inf:
            raise InputError(f'The window is {window} seconds. Give a length, or 0 for none.')
        self.window, self._progress = window, False
        self.cfg = (
            load_config(model or DEFAULT_CONFIG, options) if model or not weights else Config()
        )
        state_dict = None
        if weights and model and not is_model_file(weights):
            state_dict = read_grounder_weights(weights)
        elif weights:
            stored = read_model(weights)
            merge_model_settings(self.cfg, stored, weights, options or {})
            state_dict = stored.weights
        # All that its answers depend on.
        self.identity = self.cfg.to_dict(), weights and version_of(weights), window
        with DefaultScope.overwrite_default_scope('heart_mm'):
            self.model = self._build(state_dict, weights or model)
            self.pipeline = self._init_pipeline(self.cfg)
        try:
            self.model.to(device or get_device()).eval()
        except (RuntimeError, AssertionError) as error:
            reason = str(error).strip().partition('\n')[0]
            raise InputError(f'Cannot use the device {device!r} ({reason}). Try cpu.') from None
        for step in self.pipeline.transforms:
            if isinstance(step, ExtractRegions):
                step.device = next(self.model.parameters()).device

    def __call__(  # type: ignore[override]
        self,
        inputs: Queries,
        sentences: str | Sequence[str] | None = None,
        *,
        render: PathLike | None = None,
        keep_going: bool = False,
        progress: bool = False,
        return_datasamples: bool = False,
        overwrite: bool = False,
    ) -> dict[str, Any]:
        """Ground `sentences` in the video `inputs`, or else the queries that `inputs` holds.

        Queries are a tube file's path, or its lines as dicts. In the result, `predictions` holds
        one such dict for each query, in order, or a `Record` with `return_datasamples`. Given a
        folder of videos, each sentence's tubes are ranked by their scores.

        Args:
            render: an MP4 to draw the tubes of one video into. `visualization` is its path.
            keep_going: list what cannot be read or answered in `errors`, and do the rest.
            overwrite: let `render` replace a file that is not an earlier render.
            progress: show a bar on standard error.
        """
        problems: list[str] = []
        records = read_queries(inputs, sentences, problems if keep_going else None)
        out = None if render is None else render_output(render, records, overwrite)
        options = {'render': out, 'keep_going': keep_going, 'progress': progress}
        results = super().__call__(records, True, **options)
        results['errors'][:0] = problems
        found = results['predictions']
        if sentences is not None and isinstance(inputs, str | os.PathLike) and videos_below(inputs):
            found = ranked(found)
        return results | {'predictions': found if return_datasamples else [*map(tube_row, found)]}

    @staticmethod
    def list_models(scope: str | None = None, patterns: str = r'.*') -> list[str]:
        return packaged_configs()

    def answers(
        self, records: list[Record], keep_going: bool = False, progress: bool = False
    ) -> Iterator[list[Answer]]:
        """Each clip's answers as soon as they are found, for a batch too long to wait for."""
        return (self.forward(clip, keep_going) for clip in self.preprocess(records, 1, progress))

    def preprocess(  # type: ignore[override]
        self, inputs: list[Record], batch_size: int, progress: bool
    ) -> Iterator[Clip]:
        clips: dict[Any, Clip] = {}
        for position, record in enumerate(inputs):
            clips.setdefault(record.clip, {})[position] = record
        self._progress = progress
        is_quiet = not progress or len(clips) < 2
        yield from tqdm(clips.values(), 'Grounding', unit='clip', disable=is_quiet)

    def forward(self, inputs: Clip, keep_going: bool) -> list[Answer]:  # type: ignore[override]
        asked, refused = {}, []
        for position, record in inputs.items():
            try:
                asked[position] = self._question(record)
            except InputError as error:
                if not keep_going:
                    raise
                refused.append(Answer(position, record, str(error)))
        return refused + (self._answer(asked, keep_going) if asked else [])

    def _answer(self, asked: Clip, keep_going: bool) -> list[Answer]:
        try:
            return list(map(Answer, asked, self._ground(list(asked.values())), strict=True))
        except InputError as error:
            if not keep_going:
                raise
            if isinstance(error, VideoError) or len(asked) == 1:
                return [Answer(i, x, f'{x.origin}: {error}') for i, x in asked.items()]
        # One sentence may be to blame, such as one that is too long.
        halves = batched(asked.items(), -(-len(asked) // 2), strict=False)
        return [*self._answer(dict(half), keep_going) for half in halves]

    @property
    def follows_nouns(self) -> bool:
        return isinstance(self.model, ObjectGrounder)

    def _question(self, record: Record) -> Record:
        """For a weakly supervised model, the record with the noun that its tube will follow."""
        if not isinstance(self.model, ObjectGrounder):
            return record
        noun = self.model.noun_of(record)
        return record if record.noun else with_noun(record, noun)

    @torch.inference_mode()
    def _ground(self, records: list[Record]) -> list[Record]:
        video = Video.of(records[0])
        segment = segment_within(records[0], len(video))
        length, window = segment[1] - segment[0] + 1, self.model.window
        if self.window is not None:
            wanted = self.window * (records[0].fps or video.fps)
            window = max(2, round(wanted)) if wanted else length

        def look(frames: Span, sentences: Sequence[int]) -> list[Tube]:
            asked = [replace(records[i], segment=frames) for i in sentences]
            batch = pseudo_collate(load_clip(self.pipeline, asked, with_answers=False))
            tubes = [_tidy(sample.pred_tube) for sample in self.model.test_step(batch)]
            bar.update(max(0, frames[1] + 1 - segment[0] - bar.n))
            return tubes

        is_quiet = not self._progress or length <= WHOLE_UP_TO * window
        with tqdm(None, video.path.name, length, False, unit='frame', disable=is_quiet) as bar:
            tubes = search_in_windows(look, segment, window, len(records))
        found = []
        for record, tube in zip(records, tubes, strict=True):
            seconds = [round(time, 3) for time in video.seconds(tube.span)]
            extra = record.extra | {SECONDS_KEY: seconds}
            if not math.isfinite(tube.score or 0) or np.isinf(tube.boxes).any():
                raise InputError(
                    "The model's answer is not a finite number. Use another checkpoint."
                )
            record = replace(record, segment=segment, answer=tube, extra=extra)
            found.append(with_shape(record, record.frame_shape or video.shape))
        return found

    def visualize(  # type: ignore[override]
        self, inputs: list[Record], preds: list[Answer], render: Output | None
    ) -> Path | None:
        if render is None or all(answer.error for answer in preds):
            return None
        render_tubes(render, [answer.record for answer in sorted(preds)])
        return render.path

    def postprocess(  # type: ignore[override]
        self, preds: list[Answer], visualization: Path | None, return_datasample: bool
    ) -> dict[str, Any]:
        return {
            'predictions': [answer.record for answer in sorted(preds)],
            'visualization': visualization,
            'errors': [answer.error for answer in sorted(preds) if answer.error],
        }

    def _init_pipeline(self, cfg: Config) -> Compose:
        return Compose([TRANSFORMS.build(step) for step in cfg.test_dataloader.dataset.pipeline])

    def _build(
        self, state_dict: Weights | None, name: PathLike | None
    ) -> Grounder | ObjectGrounder:
        with no_init_weights():  # drawing random weights takes seconds, and all are replaced
            model = MODELS.build(self.cfg.model.get('grounder', self.cfg.model))
        if state_dict is not None:
            check_state_dict(model.state_dict(), state_dict, str(name))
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
