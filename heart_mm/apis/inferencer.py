"""Grounding sentences in videos, from Python."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from mmengine.infer import BaseInferencer

from heart_mm.apis.configs import packaged_configs
from heart_mm.apis.searchers import open_searcher
from heart_mm.errors import InputError
from heart_mm.io.files import PathLike
from heart_mm.io.formats.tube_file import tube_row
from heart_mm.io.outputs import Output
from heart_mm.io.progress import progress_bar
from heart_mm.io.queries import Queries, read_queries, videos_below
from heart_mm.search.answers import Answer, Answerer
from heart_mm.search.ranking import ranked
from heart_mm.structures import Record
from heart_mm.visualization.render import render_output, render_tubes


class TubeInferencer(BaseInferencer):
    """Finds tubes. The pretrained detector encodes footage once, and keeps that for later runs.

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

    forward_kwargs: ClassVar[set[str]] = {'keep_going', 'progress'}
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
        self.answerer = Answerer(open_searcher(model, weights, device, options), window)

    def __call__(  # type: ignore[override]
        self,
        inputs: Queries,
        sentences: str | Sequence[str] | None = None,
        *,
        fps: float | None = None,
        render: PathLike | None = None,
        keep_going: bool = False,
        progress: bool = False,
        return_datasamples: bool = False,
        overwrite: bool = False,
    ) -> dict[str, Any]:
        """Ground `sentences` in the video `inputs`, or else the queries that `inputs` holds.

        A video is a path, or frames in memory: an array or a tensor, or a list of those or of PIL
        images.

        Queries are a tube file's path, or its lines as dicts. In the result, `predictions` holds
        one such dict for each query, in order, or a `Record` with `return_datasamples`. Given a
        folder of videos, each sentence's tubes are ranked by their scores.

        Args:
            fps: the rate of frames that have none of their own. By default it is 25.
            render: an MP4 to draw the tubes of one video into. `visualization` is its path.
            keep_going: list what cannot be read or answered in `errors`, and do the rest.
            overwrite: let `render` replace a file that is not an earlier render.
            progress: show a bar on standard error.
        """
        problems: list[str] = []
        records = read_queries(inputs, sentences, problems if keep_going else None)
        if fps is not None:
            if not 0 < fps < math.inf:
                raise InputError(f'fps is {fps}. Give a rate above 0.')
            records = [x if x.fps or x.video.is_file() else replace(x, fps=fps) for x in records]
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

    def preprocess(self, inputs: list[Record], batch_size: int) -> Iterator[list[Record]]:  # type: ignore[override]
        yield inputs  # the searcher makes its own batches

    def forward(self, inputs: list[Record], keep_going: bool, progress: bool) -> list[Answer]:  # type: ignore[override]
        with progress_bar('Grounding') if progress else nullcontext(lambda _: None) as on_progress:
            answerer = replace(self.answerer, keep_going=keep_going, on_progress=on_progress)
            return [*answers for answers in answerer.answers(inputs)]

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

    def _init_pipeline(self, cfg: Any) -> Any:
        raise NotImplementedError('The searcher has its own.')
