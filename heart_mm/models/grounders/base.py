"""The base-model contract."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import batched, islice
from typing import Any

import numpy as np
import torch
from mmengine.model import BaseModel
from torch import Tensor, nn

from heart_mm.errors import InputError
from heart_mm.models.features import (
    FrameFeatures,
    FusedFeatures,
    GrounderOutput,
    Prediction,
    Search,
    Tokens,
)
from heart_mm.models.files.weights import Weights
from heart_mm.models.grounders.spans import pool_tubes, read_tubes
from heart_mm.models.memory import TO_ANSWER, explaining_memory
from heart_mm.models.precision import PRECISIONS, autocast
from heart_mm.registry import MODELS
from heart_mm.structures import Record, Tube
from heart_mm.structures.data_sample import TubeDataSample
from heart_mm.structures.targets import TubeTargets
from heart_mm.structures.views import Views

# Sentences are answered in groups whose clips have about this many cells in all.
CPU_CELLS, GPU_CELLS = 20_000, 400_000
UNKNOWN_WINDOW = 1800  # a minute; VidSTG's clips have a median of 570 frames and up to 5,395


class Grounder(BaseModel):
    """A model that finds a sentence's tube. A subclass gives four stages and its encoders.

    Args:
        width: D, the channels of every feature that it hands out.
        loss: the config of its loss.
        passes: prediction runs on every `passes`-th sampled frame, once from each offset.
        precision: 'auto' is bfloat16 where the hardware has it, and float32 elsewhere.
    """

    longest_clip: Tensor
    corner_range = (0.0, 1.0)  # what a tube's corners are clamped to, as normalised coordinates
    works_untrained = False  # whether `init_weights` sets every weight, to a model that answers
    added_heads: tuple[str, ...] = ()  # modules that the released form of this model lacks

    def __init__(
        self,
        width: int,
        loss: dict[str, Any] | None = None,
        passes: int = 1,
        precision: str = 'auto',
        data_preprocessor: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(MODELS.build(data_preprocessor or {'type': 'ClipPreprocessor'}))
        if precision not in PRECISIONS:
            raise InputError(f'The precision {precision!r} is unknown. Use one of {PRECISIONS}.')
        self.width, self.passes, self.precision = width, passes, precision
        self.register_buffer('longest_clip', torch.tensor(0))  # frames that it trained on, or 0
        self.tube_loss = MODELS.build(loss or {'type': 'TubeLoss'})

    @abstractmethod
    def encode_frames(self, clips: Sequence[Tensor]) -> FrameFeatures:
        """Clips are (T, 3, H, W) from the data preprocessor, each with its own length and size."""

    @abstractmethod
    def encode_text(self, sentences: Sequence[str]) -> Tokens: ...

    @abstractmethod
    def fuse(self, frames: FrameFeatures, text: Tokens) -> FusedFeatures: ...

    @abstractmethod
    def decode(self, fused: FusedFeatures) -> Prediction: ...

    @abstractmethod
    def encoders(self) -> dict[str, nn.Module]:
        """The visual, text and cross-modal encoders, which masked retraining resets."""

    def init_weights(self) -> None:
        """Load the pretrained parts. Only training calls this, so testing downloads no weights."""
        for module in list(self.modules()):
            if load := getattr(module, 'load_pretrained', None):
                load()

    def note_sentences(self, records: Sequence[Record]) -> None:
        """Before a run, it is shown all the labelled records."""

    def fit(self, examples: Iterable[tuple[Tensor, TubeTargets]]) -> None:
        """Before a run's first step, some labelled clips. They are loaded only if they are read."""

    def knows(self, sentence: str) -> bool:
        """Whether its trained weights answer this sentence."""
        return True

    def missing_heads(self, weights: Weights) -> Weights:
        """This model's own, untrained weights for those `added_heads` that `weights` lacks."""
        absent = set(self.added_heads) - {key.partition('.')[0] for key in weights}
        return {key: x for key, x in self.state_dict().items() if key.partition('.')[0] in absent}

    @property
    def window(self) -> int:
        """The frames of a long video that one look should cover."""
        return max(0, int(self.longest_clip)) or UNKNOWN_WINDOW

    def autocast(self) -> AbstractContextManager[Any]:
        return autocast(self.precision, next(self.parameters()).device)

    def run(
        self,
        clips: Sequence[Tensor],
        sentences: Sequence[str],
        perturb: Callable[[FrameFeatures], FrameFeatures] | None = None,
    ) -> GrounderOutput:
        """All four stages. `perturb` changes the frame features on their way into fusion."""
        with self.autocast():
            # Backward runs in reverse: the text's gradients come once the frames' memory is free.
            text, frames = self.encode_text(sentences), self._encode_once(clips)
            fused = self.fuse(perturb(frames) if perturb else frames, text)
            return GrounderOutput(self.decode(fused), frames, text, fused, sentences)

    def _encode_once(self, clips: Sequence[Tensor]) -> FrameFeatures:
        """Where sentences share a clip, its tensor comes several times."""
        distinct = {id(clip): clip for clip in clips}
        frames = self.encode_frames(list(distinct.values()))
        if len(distinct) == len(clips):
            return frames
        return frames.select([list(distinct).index(id(clip)) for clip in clips])

    def loss(self, output: GrounderOutput, targets: TubeTargets) -> dict[str, Tensor]:
        """Weighted terms by name, for true and pseudo tubes alike."""
        return self.tube_loss(output, targets)

    def find_tubes(self, searches: Sequence[Search]) -> list[list[Tube]]:
        """A tube for each sentence of each clip, with a box on every sampled frame.

        Each frame is encoded once, however many sentences there are.
        """
        passes: list[Search] = []
        questions: list[tuple[str, range]] = []  # each sentence, and the passes over its clip
        for clip, ids, shape, sentences, *_ in searches:
            first = len(passes)
            for offset in range(min(self.passes, len(clip))):
                every = slice(offset, None, self.passes)
                passes.append(Search(clip[every], ids[every], shape, sentences))
            questions += [(sentence, range(first, len(passes))) for sentence in sentences]
        with self.autocast():
            frames = self.encode_frames([part.frames for part in passes])

        cells = frames.cell_mask.shape[1] * max(len(search.frames) for search in searches)
        size = max(1, (CPU_CELLS if frames.cells.is_cpu else GPU_CELLS) // cells)
        groups = batched(questions, size, strict=False)
        tubes = (*self._answer(frames, passes, group) for group in groups)
        return [list(islice(tubes, len(search.sentences))) for search in searches]

    def _answer(
        self, frames: FrameFeatures, passes: list[Search], questions: Sequence[tuple[str, range]]
    ) -> list[Tube]:
        rows = [row for row, (_, own) in enumerate(questions) for _ in own]
        chosen = [*own for _, own in questions]
        with self.autocast():
            text = self.encode_text([sentence for sentence, _ in questions])
            prediction = self.decode(self.fuse(frames.select(chosen), text.select(rows)))
        ids, shapes = [passes[i].frame_ids for i in chosen], [passes[i].shape for i in chosen]
        tubes = iter(self.read_tubes(prediction, ids, shapes))
        return [pool_tubes(list(islice(tubes, len(own)))) for _, own in questions]

    def read_tubes(
        self,
        prediction: Prediction,
        frame_ids: Sequence[np.ndarray],
        shapes: Sequence[tuple[int, int]],
    ) -> list[Tube]:
        return read_tubes(prediction, frame_ids, shapes, self.corner_range)

    def predict(
        self, inputs: Sequence[Views | None], samples: list[TubeDataSample]
    ) -> list[Tube | None]:
        """One tube for each sample; None where its video gave no frames."""
        searches: dict[int, Search] = {}  # samples of one clip hold the same `Views`
        for views, sample in zip(inputs, samples, strict=True):
            if views:
                video = sample.get('video_frames'), sample.get('fps')
                new = Search(views.frames, sample.frame_ids, sample.ori_shape, [], *video)
                searches.setdefault(id(views), new).sentences.append(sample.query)
        with explaining_memory(TO_ANSWER):
            found = self.find_tubes(list(searches.values())) if searches else []
        tubes = dict(zip(searches, map(iter, found), strict=True))
        return [next(tubes[id(views)]) if views else None for views in inputs]

    def forward(  # type: ignore[override]
        self, inputs: list[Views], data_samples: list[TubeDataSample], mode: str = 'tensor'
    ) -> Any:
        if mode == 'predict':
            for sample, tube in zip(data_samples, self.predict(inputs, data_samples), strict=True):
                sample.pred_tube = tube
            return data_samples
        clips = [views.frames for views in inputs]
        output = self.run(clips, [sample.query for sample in data_samples])
        if mode == 'loss':
            return self.loss(output, TubeTargets.from_samples(data_samples, clips[0].device))
        return output

    def _load_from_state_dict(
        self, state_dict: Weights, prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        state_dict.setdefault(f'{prefix}longest_clip', torch.zeros_like(self.longest_clip))
        state_dict.pop(f'{prefix}box_side', None)  # of 0.5.0
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
