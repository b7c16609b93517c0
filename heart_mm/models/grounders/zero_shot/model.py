from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import box_convert

from heart_mm.models.encoders.owlvit import OwlViTEncoder
from heart_mm.models.features import FrameFeatures, FusedFeatures, Prediction, Search, Tokens
from heart_mm.models.grounders.base import Grounder
from heart_mm.models.grounders.spans import boundaries_of_actionness, read_tubes
from heart_mm.models.layers.visual import grid_features
from heart_mm.models.tracking.linking import Propagate
from heart_mm.models.tracking.motion import Motion
from heart_mm.registry import MODELS
from heart_mm.structures import Tube
from heart_mm.structures.frames import length_mask

WINDOW = 600
DEFAULT_LOSS = {
    'type': 'TubeLoss',
    'weights': {'boundary': 2.0, 'time_attention': 0.0, 'cell_attention': 2.0},
    'sigma': 1.0,
}


@dataclass
class Detections(FusedFeatures):
    boxes: Tensor  # (F, N, 4) cx, cy, w, h
    logits: Tensor  # (F, N) of being what the sentence describes
    similarity: Tensor  # (F, N) the same, in a form that compares across frames


@MODELS.register_module()
class LinkedDetector(Grounder):
    """An open-vocabulary image detector whose boxes are linked over time. It needs no training.

    To answer, it detects on key frames only, and optical flow carries the boxes between them.

    Args:
        name: an OWL-ViT on huggingface.co, or a folder that holds one.
        stored: an exported model that holds its config and tokenizer.
        matcher, linker: changes to the settings of `Matcher` and `Linker`.
        key_stride, min_keys: about every `key_stride`-th frame is a key frame, or this many are.
        trained_layers: how many of the image tower's last layers train.
        kwargs: those of `Grounder`.
    """

    works_untrained = True

    def __init__(
        self,
        name: str = 'google/owlvit-base-patch32',
        stored: str | None = None,
        matcher: dict[str, Any] | None = None,
        linker: dict[str, Any] | None = None,
        key_stride: int = 12,
        min_keys: int = 8,
        trained_layers: int = 2,
        loss: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        towers = OwlViTEncoder(name, stored, trained_layers)
        kwargs.setdefault('data_preprocessor', {'type': 'RawClipPreprocessor'})
        super().__init__(towers.width, loss or DEFAULT_LOSS, **kwargs)
        self.towers, self.linker = towers, MODELS.build({'type': 'Linker', **(linker or {})})
        self.matcher = MODELS.build({'type': 'Matcher', **(matcher or {})})
        self.key_stride, self.min_keys = key_stride, min_keys
        # Training can move the span from "it is in view" to "it does that". It starts unmoved.
        self.presence_gain = nn.Parameter(torch.ones(()))
        self.action = nn.Parameter(torch.zeros(towers.width))

    @property
    def window(self) -> int:
        return WINDOW  # it reads each frame alone, so the clips that it trained on do not matter

    def encode_frames(self, clips: Sequence[Tensor]) -> FrameFeatures:
        return grid_features([self.towers.embed_frames(clip) for clip in clips])

    def encode_text(self, sentences: Sequence[str]) -> Tokens:
        """One token for each of the matcher's queries."""
        rows = []
        for queries in map(self.matcher.queries, sentences):
            phrases = [*query for query in queries]
            embedded = self.towers.embed_phrases(phrases, subject=phrases[0])
            parts = embedded.split([len(query) for query in queries])
            rows.append(torch.stack([part.mean(dim=0) for part in parts]))
        mask = length_mask([len(row) for row in rows], rows[0].device)
        return Tokens(pad_sequence(rows, batch_first=True), mask)

    def fuse(self, frames: FrameFeatures, text: Tokens) -> Detections:
        layout, cells = frames.layout, frames.layout.pack(frames.cells)
        boxes, by_query = self.towers.detect(cells, layout.repeat(text.values))
        clips = (x.split(layout.lengths) for x in (_corners(boxes.detach()), by_query))
        with torch.autocast(cells.device.type, enabled=False):
            matches = [
                self.matcher(corners, logits[..., real])
                for corners, logits, real in zip(*clips, text.mask, strict=True)
            ]
        logits, similarity = map(torch.cat, zip(*matches, strict=True))

        frame_tokens = layout.pad((logits.softmax(dim=1)[:, None] @ cells).squeeze(1))
        video_token = Tokens(frame_tokens, layout.mask).mean()
        mask, positions = layout.repeat(frames.cell_mask), layout.repeat(frames.positions)
        return Detections(
            cells, mask, positions, frame_tokens, video_token, layout, boxes, logits, similarity
        )

    def decode(self, fused: FusedFeatures, propagate: Propagate | None = None) -> Prediction:
        """`carry` is the motion of a batch of one clip."""
        assert isinstance(fused, Detections)
        layout = fused.layout
        with torch.autocast(fused.logits.device.type, enabled=False):
            detections = _corners(fused.boxes), fused.logits, fused.similarity
            clips = (x.split(layout.lengths) for x in detections)
            tracks = [self.linker(*clip, propagate) for clip in zip(*clips, strict=True)]
            cells, presence = map(torch.cat, zip(*tracks, strict=True))
            chosen = torch.arange(len(cells), device=cells.device), cells
            states = fused.memory[chosen].float()
            in_span = self.presence_gain * presence + states @ self.action
            actionness = (fused.logits[chosen].sigmoid() * in_span.sigmoid()).logit(eps=1e-6)
        return Prediction(
            boxes=layout.pad(fused.boxes[chosen])[None],
            boundary_logits=boundaries_of_actionness(layout.pad(in_span))[None],
            actionness_logits=layout.pad(actionness)[None],
            frame_mask=layout.mask,
            states=layout.pad(states),
            cell_attention=layout.pad(fused.logits.softmax(dim=1))[None],
            candidates=layout.pad(fused.boxes),
        )

    def encoders(self) -> dict[str, nn.Module]:
        towers = self.towers
        return {
            'visual': towers.clip.vision_model,
            'text': towers.text,
            'cross_modal': towers.heads,
        }

    def find_tubes(self, searches: Sequence[Search]) -> list[list[Tube]]:
        return [self._search(*search) for search in searches]

    def _search(
        self, clip: Tensor, ids: np.ndarray, shape: tuple[int, int], sentences: list[str]
    ) -> list[Tube]:
        count = max(self.min_keys, round(len(clip) / self.key_stride) + 1)
        keys = np.unique(np.linspace(0, len(clip) - 1, count).round().astype(int))
        motion = Motion(clip.permute(0, 2, 3, 1).cpu().numpy())
        with self.autocast():
            frames = self.encode_frames([clip[keys.tolist()]])
            tubes = [self._follow(frames, sentence, keys, motion) for sentence in sentences]
        return [_in_video(tube, ids, shape) for tube in tubes]

    def _follow(
        self, frames: FrameFeatures, sentence: str, keys: np.ndarray, motion: Motion
    ) -> Tube:
        """The tube on every frame of the clip, by position and in normalised coordinates."""

        def propagate(boxes: Tensor, start: int, end: int) -> Tensor:
            return boxes.new_tensor(
                motion.propagate(boxes.cpu().numpy(), keys[start], keys[end])[-1]
            )

        prediction = self.decode(self.fuse(frames, self.encode_text([sentence])), propagate)
        (tube,) = read_tubes(prediction, [np.arange(len(keys))], [(1, 1)])
        return motion.spread(tube, keys)


def _in_video(tube: Tube, ids: np.ndarray, shape: tuple[int, int]) -> Tube:
    span = int(ids[tube.span[0]]), int(ids[tube.span[1]])
    return replace(tube, span=span, frames=ids, boxes=tube.boxes * np.tile(shape[::-1], 2))


def _corners(boxes: Tensor) -> Tensor:
    return box_convert(boxes, 'cxcywh', 'xyxy').clamp(0, 1)
