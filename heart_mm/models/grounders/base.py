"""The base-model contract."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from mmengine.model import BaseModel
from torch import Tensor, nn

from heart_mm.errors import InputError
from heart_mm.models.features import (
    FrameFeatures,
    FusedFeatures,
    GrounderOutput,
    Prediction,
    Tokens,
)
from heart_mm.models.grounders.spans import pool_tubes, read_tubes
from heart_mm.models.precision import PRECISIONS, autocast
from heart_mm.models.weights import Weights
from heart_mm.registry import MODELS
from heart_mm.structures import Tube
from heart_mm.structures.data_sample import TubeDataSample
from heart_mm.structures.targets import TubeTargets
from heart_mm.structures.views import Views


class Grounder(BaseModel):
    """A model that finds a sentence's tube. A subclass gives four stages and its encoders.

    Args:
        width: D, the channels of every feature that it hands out.
        loss: the config of its loss.
        passes: prediction runs on every `passes`-th sampled frame, once from each offset.
        precision: 'auto' is bfloat16 where the hardware has it, and float32 elsewhere.
    """

    corner_range = (0.0, 1.0)  # what a tube's corners are clamped to, as shares of the frame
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

    def missing_heads(self, weights: Weights) -> Weights:
        """This model's own, untrained weights for those `added_heads` that `weights` lacks."""
        absent = set(self.added_heads) - {key.partition('.')[0] for key in weights}
        return {key: x for key, x in self.state_dict().items() if key.partition('.')[0] in absent}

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
            frames, text = self.encode_frames(clips), self.encode_text(sentences)
            fused = self.fuse(perturb(frames) if perturb else frames, text)
            return GrounderOutput(self.decode(fused), frames, text, fused)

    def loss(self, output: GrounderOutput, targets: TubeTargets) -> dict[str, Tensor]:
        """Weighted terms by name, for true and pseudo tubes alike."""
        return self.tube_loss(output, targets)

    def find_tubes(
        self,
        clips: Sequence[Tensor],
        texts: Sequence[Tokens],
        frame_ids: Sequence[np.ndarray],
        shapes: Sequence[tuple[int, int]],
    ) -> list[list[Tube]]:
        """Tubes with a box on every sampled frame, in pixels of `shapes` (height, width).

        Each of `texts` holds one sentence for each clip, and gets one tube for each clip. They all
        share one encoding of the frames.
        """
        found: list[list[list[Tube]]] = [[[] for _ in clips] for _ in texts]
        for offset in range(min(self.passes, max(map(len, clips)))):
            members = [i for i, clip in enumerate(clips) if len(clip) > offset]
            every = slice(offset, None, self.passes)
            ids, sizes = [frame_ids[i][every] for i in members], [shapes[i] for i in members]
            with self.autocast():
                frames = self.encode_frames([clips[i][every] for i in members])
            for text, by_clip in zip(texts, found, strict=True):
                with self.autocast():
                    fused = self.fuse(frames, Tokens(text.values[members], text.mask[members]))
                    prediction = self.decode(fused)
                tubes = read_tubes(prediction, ids, sizes, self.corner_range)
                for i, tube in zip(members, tubes, strict=True):
                    by_clip[i].append(tube)
        return [[pool_tubes(tubes) for tubes in by_clip] for by_clip in found]

    def predict(
        self, inputs: Sequence[Views | None], samples: list[TubeDataSample]
    ) -> list[Tube | None]:
        """One tube for each sample; None where its video gave no frames."""
        readable = [i for i, views in enumerate(inputs) if views]
        tubes: dict[int, Tube] = {}
        if readable:
            with self.autocast():
                text = self.encode_text([samples[i].query for i in readable])
            (found,) = self.find_tubes(
                [views.frames for views in inputs if views],
                [text],
                [samples[i].frame_ids for i in readable],
                [samples[i].ori_shape for i in readable],
            )
            tubes = dict(zip(readable, found, strict=True))
        return [tubes.get(i) for i in range(len(samples))]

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
