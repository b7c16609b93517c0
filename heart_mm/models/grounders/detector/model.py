from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import box_area, box_convert

from heart_mm.models.features import FrameFeatures, FusedFeatures, Prediction, Tokens
from heart_mm.models.grounders.base import Grounder
from heart_mm.models.grounders.detector.linking import Carry
from heart_mm.models.grounders.detector.motion import Motion
from heart_mm.models.grounders.detector.phrases import split_phrases
from heart_mm.models.grounders.detector.towers import Towers
from heart_mm.models.grounders.spans import boundaries_of_actionness, read_tubes
from heart_mm.models.layers.visual import grid_features
from heart_mm.registry import MODELS
from heart_mm.structures import Tube
from heart_mm.structures.frames import length_mask

DEFAULT_LOSS = {
    'type': 'TubeLoss',
    'weights': {'boundary': 2.0, 'time_attention': 0.0, 'cell_attention': 2.0},
    'sigma': 1.0,
}
PART_BOXES = 40  # of each part on each frame
PART_INSIDE, PART_SHARE = 0.7, 0.1  # at least this much of it is in a box, and fills this much
PART_FLOOR = 3.0  # a missing part costs no more logits than this


@dataclass
class Detections(FusedFeatures):
    boxes: Tensor  # (F, N, 4) cx, cy, w, h
    logits: Tensor  # (F, N) of being what the sentence describes


@MODELS.register_module()
class LinkedDetector(Grounder):
    """An open-vocabulary image detector whose boxes are linked over time. It needs no training.

    To answer, it detects on key frames only, and optical flow carries the boxes between them.

    Args:
        name: an OWL-ViT on huggingface.co, or a folder that holds one.
        stored: an exported model that holds its config and tokenizer.
        sentence_weight: of the whole sentence in a box's logit. The rest is its subject's.
        key_stride, min_keys: about every `key_stride`-th frame is a key frame, or this many are.
        trained_layers: how many of the image tower's last layers train.
        kwargs: those of `Grounder`.
    """

    works_untrained = True

    def __init__(
        self,
        name: str = 'google/owlvit-base-patch32',
        stored: str | None = None,
        linker: dict[str, Any] | None = None,
        sentence_weight: float = 0.25,
        key_stride: int = 12,
        min_keys: int = 8,
        trained_layers: int = 2,
        loss: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        towers = Towers(name, stored, trained_layers)
        kwargs.setdefault('data_preprocessor', {'type': 'RawClipPreprocessor'})
        super().__init__(towers.width, loss or DEFAULT_LOSS, **kwargs)
        self.towers, self.linker = towers, MODELS.build({'type': 'Linker', **(linker or {})})
        self.sentence_weight, self.key_stride, self.min_keys = sentence_weight, key_stride, min_keys
        # Training can move the span from "it is in view" to "it does that". It starts unmoved.
        self.presence_gain = nn.Parameter(torch.ones(()))
        self.action = nn.Parameter(torch.zeros(towers.width))

    def encode_frames(self, clips: Sequence[Tensor]) -> FrameFeatures:
        return grid_features([self.towers.embed_frames(clip) for clip in clips])

    def encode_text(self, sentences: Sequence[str]) -> Tokens:
        """One token for the subject, one for the whole sentence, and one for each part."""
        rows = []
        for sentence in sentences:
            subject, parts = split_phrases(sentence)
            phrases = [subject, sentence, *parts]
            rows.append(torch.stack([self.towers.embed_phrase(x, subject) for x in phrases]))
        mask = length_mask([len(row) for row in rows], rows[0].device)
        return Tokens(pad_sequence(rows, batch_first=True), mask)

    def fuse(self, frames: FrameFeatures, text: Tokens) -> Detections:
        layout, cells = frames.layout, frames.layout.pack(frames.cells)
        boxes, by_phrase = self.towers.detect(cells, layout.repeat(text.values))
        logits = by_phrase[..., 0].lerp(by_phrase[..., 1], self.sentence_weight)
        corners = _corners(boxes.detach())
        for part in range(2, text.mask.shape[1]):
            evidence = _part_evidence(corners, by_phrase[..., part], layout.lengths)
            logits = logits + evidence * layout.repeat(text.mask[:, part, None])

        frame_tokens = layout.pad((logits.softmax(dim=1)[:, None] @ cells).squeeze(1))
        video_token = Tokens(frame_tokens, layout.mask).mean()
        mask, positions = layout.repeat(frames.cell_mask), layout.repeat(frames.positions)
        return Detections(cells, mask, positions, frame_tokens, video_token, layout, boxes, logits)

    def decode(self, fused: FusedFeatures, carry: Carry | None = None) -> Prediction:
        """`carry` is the motion of a batch of one clip."""
        assert isinstance(fused, Detections)
        layout = fused.layout
        with torch.autocast(fused.logits.device.type, enabled=False):
            clips = (x.split(layout.lengths) for x in (_corners(fused.boxes), fused.logits))
            tracks = [self.linker(*clip, carry) for clip in zip(*clips, strict=True)]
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

    def find_tubes(
        self,
        clips: Sequence[Tensor],
        texts: Sequence[Tokens],
        frame_ids: Sequence[np.ndarray],
        shapes: Sequence[tuple[int, int]],
    ) -> list[list[Tube]]:
        found: list[list[Tube]] = [[] for _ in texts]
        for i, (clip, ids, shape) in enumerate(zip(clips, frame_ids, shapes, strict=True)):
            count = max(self.min_keys, round(len(clip) / self.key_stride) + 1)
            keys = np.unique(np.linspace(0, len(clip) - 1, count).round().astype(int))
            motion = Motion(clip.permute(0, 2, 3, 1).cpu().numpy())
            with self.autocast():
                frames = self.encode_frames([clip[keys]])
            for text, tubes in zip(texts, found, strict=True):
                own = Tokens(text.values[i : i + 1], text.mask[i : i + 1])
                tubes.append(_in_video(self._follow(frames, own, keys, motion), ids, shape))
        return found

    def _follow(
        self, frames: FrameFeatures, text: Tokens, keys: np.ndarray, motion: Motion
    ) -> Tube:
        """The tube on every frame of the clip, by position and in shares of the frame."""

        def carry(boxes: Tensor, start: int, end: int) -> Tensor:
            return boxes.new_tensor(motion.carry(boxes.cpu().numpy(), keys[start], keys[end])[-1])

        with self.autocast():
            prediction = self.decode(self.fuse(frames, text), carry)
        (tube,) = read_tubes(prediction, [np.arange(len(keys))], [(1, 1)])
        # A key frame speaks for the frames that are nearer to it than to the next.
        borders = np.r_[0, (keys[:-1] + keys[1:]) // 2 + 1, keys[-1] + 1]
        span = borders[tube.span[0]], borders[tube.span[1] + 1] - 1
        boxes = motion.fill(keys, tube.boxes).clip(0, 1)
        return Tube(span, np.arange(len(boxes)), boxes, tube.score)


def _in_video(tube: Tube, ids: np.ndarray, shape: tuple[int, int]) -> Tube:
    span = int(ids[tube.span[0]]), int(ids[tube.span[1]])
    return replace(tube, span=span, frames=ids, boxes=tube.boxes * np.tile(shape[::-1], 2))


def _corners(boxes: Tensor) -> Tensor:
    return box_convert(boxes, 'cxcywh', 'xyxy').clamp(0, 1)


def _part_evidence(corners: Tensor, logits: Tensor, lengths: list[int]) -> Tensor:
    """(F, N): the best logit of a part inside each box, less that part's best in the clip."""
    best, cells = logits.topk(min(PART_BOXES, logits.shape[1]), dim=1)
    boxes, parts = corners[:, :, None], corners.take_along_dim(cells[..., None], 1)[:, None]
    sides = boxes[..., 2:].minimum(parts[..., 2:]) - boxes[..., :2].maximum(parts[..., :2])
    shared, area = sides.clamp(min=0).prod(dim=3), box_area(parts)
    fits = (shared > PART_INSIDE * area) & (area > PART_SHARE * box_area(boxes))
    inside = torch.where(fits, best[:, None], best[:, None, -1:]).amax(dim=2)
    peaks = torch.cat([clip.max().expand(len(clip)) for clip in best.split(lengths)])
    return (inside - peaks[:, None]).clamp(min=-PART_FLOOR)
