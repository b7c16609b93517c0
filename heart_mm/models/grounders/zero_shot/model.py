from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import box_convert, nms

from heart_mm.io.video.timeline import DEFAULT_FPS
from heart_mm.models.encoders.owlvit import OwlViTEncoder
from heart_mm.models.features import FrameFeatures, FusedFeatures, Prediction, Search, Tokens
from heart_mm.models.grounders.base import Grounder
from heart_mm.models.grounders.spans import boundaries_of_actionness
from heart_mm.models.grounders.zero_shot.candidates import (
    CLASS_WEIGHT,
    Detections,
    EncodedClip,
    find_candidates,
    longest_gap,
    principal_axes,
)
from heart_mm.models.grounders.zero_shot.queries import QueryEncoder
from heart_mm.models.grounders.zero_shot.tubes import WINDOW, TubeFinder
from heart_mm.models.layers.visual import grid_features
from heart_mm.registry import MODELS
from heart_mm.structures import Tube
from heart_mm.structures.frames import length_mask

DUPLICATE_IOU = 0.7  # two boxes of one frame that overlap more are one object
CANDIDATES = 68  # on each key frame
# The detector has no objectness, so the best boxes for each of these take turns.
KINDS = (
    'an object',
    'a thing',
    'a person',
    'an animal',
    'a vehicle',
    'clothing',
    'a shirt',
    'trousers',
)
DEFAULT_LOSS = {
    'type': 'TubeLoss',
    'weights': {'boundary': 2.0, 'time_attention': 0.0, 'cell_attention': 2.0},
    'sigma': 1.0,
}


@dataclass
class ScoredBoxes(FusedFeatures):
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
        matcher, linker, key_stride, min_keys: those of `TubeFinder`.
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
        self.towers, self.finder = towers, TubeFinder(matcher, linker, key_stride, min_keys)
        # Training can move the span from "it is in view" to "it does that". It starts unmoved.
        self.presence_gain = nn.Parameter(torch.ones(()))
        self.action = nn.Parameter(torch.zeros(towers.width))

    @property
    def window(self) -> int:
        return WINDOW

    @property
    def queries(self) -> QueryEncoder:
        towers = self.towers
        return QueryEncoder(towers.files.tokenizer, towers.window_size, towers.embed_text)

    def encode_frames(self, clips: Sequence[Tensor]) -> FrameFeatures:
        return grid_features([self.towers.embed_frames(clip) for clip in clips])

    def encode_text(self, sentences: Sequence[str]) -> Tokens:
        """One token for each of the matcher's queries."""
        rows = [self.queries(sentence) for sentence in sentences]
        rows = [nn.functional.pad(row, (0, self.width - row.shape[1])) for row in rows]
        mask = length_mask([len(row) for row in rows], rows[0].device)
        return Tokens(pad_sequence(rows, batch_first=True), mask)

    def fuse(self, frames: FrameFeatures, text: Tokens) -> ScoredBoxes:
        layout, cells = frames.layout, frames.layout.pack(frames.cells)
        patches = self.towers.detect(cells)
        boxes, by_query = patches.boxes, patches.logits(layout.repeat(text.values))
        clips = (x.split(layout.lengths) for x in (_corners(boxes.detach()), by_query))
        with torch.autocast(cells.device.type, enabled=False):
            matches = [
                self.finder.matcher(corners, logits[..., real])
                for corners, logits, real in zip(*clips, text.mask, strict=True)
            ]
        logits, similarity = map(torch.cat, zip(*matches, strict=True))

        frame_tokens = layout.pad((logits.softmax(dim=1)[:, None] @ cells).squeeze(1))
        video_token = Tokens(frame_tokens, layout.mask).mean()
        mask, positions = layout.repeat(frames.cell_mask), layout.repeat(frames.positions)
        return ScoredBoxes(
            cells, mask, positions, frame_tokens, video_token, layout, boxes, logits, similarity
        )

    def decode(self, fused: FusedFeatures) -> Prediction:
        assert isinstance(fused, ScoredBoxes)
        layout = fused.layout
        with torch.autocast(fused.logits.device.type, enabled=False):
            detections = _corners(fused.boxes), fused.logits, fused.similarity
            clips = (x.split(layout.lengths) for x in detections)
            tracks = [self._link(*clip) for clip in zip(*clips, strict=True)]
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
        """By way of the same candidates as a search of stored footage."""
        return [self._search(search) for search in searches]

    @torch.no_grad()
    def detect(self, frames: np.ndarray) -> Detections:
        """The likeliest objects of any kind in (T, H, W, 3) uint8 frames."""
        pixels = torch.from_numpy(frames).to(self.action.device).permute(0, 3, 1, 2)
        with self.autocast():
            cells = self.towers.embed_frames(pixels).flatten(2).mT.float()
        patches = self.towers.detect(cells)
        rows = [self.towers.files.tokenizer.encode(kind).ids for kind in KINDS]
        logits = patches.logits(nn.functional.normalize(self.towers.embed_text(rows), dim=1))
        ranks = logits.argsort(dim=1, descending=True).argsort(dim=1).amin(dim=2)
        best = (ranks - logits.mean(dim=2).sigmoid()).argsort(dim=1)[:, :CANDIDATES]
        chosen = torch.arange(len(best), device=best.device)[:, None], best
        boxes, embeddings, shift, scale = (x[chosen] for x in patches)
        found = (
            _corners(boxes),
            embeddings,
            shift[..., 0],
            scale[..., 0],
            cells[chosen] @ self.action,
        )
        corners, unturned, *others = (x.cpu().numpy() for x in found)
        return Detections(corners, unturned @ self._axes, *others)

    @property
    def _axes(self) -> np.ndarray:
        return principal_axes(self.towers.detector.get_parameter(CLASS_WEIGHT).numpy(force=True))

    def _link(self, corners: Tensor, logits: Tensor, similarity: Tensor) -> tuple[Tensor, Tensor]:
        """(T,) each: the cells of one clip's track, and the logits of its presence."""
        linker, corners = self.finder.linker, corners.detach()
        distinct = torch.full_like(logits, -torch.inf)
        for time, scores in enumerate(logits.detach() - linker.pull(corners)):
            kept = nms(corners[time], scores, DUPLICATE_IOU)
            distinct[time, kept] = logits.detach()[time, kept]
        boxes, choice, alike = (x.numpy(force=True)[None] for x in (corners, distinct, similarity))
        track = linker(boxes, choice, alike)
        cells, in_picture = (torch.from_numpy(x[0]).to(logits.device) for x in track)
        return cells, linker.presence(logits.take_along_dim(cells[:, None], 1)[:, 0], in_picture)

    @torch.no_grad()
    def _search(self, search: Search) -> list[Tube]:
        ids, last = search.frame_ids, len(search.frame_ids) - 1
        if search.video_frames and (np.diff(ids) == 1).all():
            segment = int(ids[0]), int(ids[-1])
            grid = (
                self.finder.grid(search.video_frames, search.fps or DEFAULT_FPS, segment) - ids[0]
            )
        else:
            grid = self.finder.grid(len(ids), DEFAULT_FPS, (0, last))
        keys = grid[(grid >= 0) & (grid <= last)]
        pictures = search.frames.permute(0, 2, 3, 1).cpu().numpy()
        candidates = find_candidates(pictures, [0, *keys, last], longest_gap(grid), self.detect)
        clip = EncodedClip((0, last), search.shape, keys, candidates)
        asked = (self.queries(x).cpu().numpy() @ self._axes for x in search.sentences)
        tubes = (*self.finder([clip], queries, self.presence_gain.item()) for queries in asked)
        return [
            replace(x, span=(int(ids[x.span[0]]), int(ids[x.span[1]])), frames=ids[x.frames])
            for x in tubes
        ]


def _corners(boxes: Tensor) -> Tensor:
    return box_convert(boxes, 'cxcywh', 'xyxy').clamp(0, 1)
