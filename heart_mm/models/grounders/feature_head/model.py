from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from heart_mm.errors import InputError
from heart_mm.models.features import (
    FrameFeatures,
    FusedFeatures,
    GrounderOutput,
    Prediction,
    Tokens,
)
from heart_mm.models.grounders.base import Grounder
from heart_mm.models.grounders.feature_head.cell_encoder import CellEncoder, local_mean
from heart_mm.models.grounders.feature_head.features import CellFeatures, HeadPrediction, HeatMaps
from heart_mm.models.grounders.feature_head.following import linked, peaks_of, steadied
from heart_mm.models.grounders.feature_head.second_look import SecondLook, crops_of
from heart_mm.models.grounders.feature_head.timing import SPAN_SHARE, Timing, span_of
from heart_mm.models.grounders.spans import boundaries_of_actionness
from heart_mm.models.grounders.zero_shot.tubes import WINDOW
from heart_mm.models.layers.visual import grid_features
from heart_mm.registry import MODELS
from heart_mm.structures import Record, Tube
from heart_mm.structures.cells import OTHER_CHANNELS
from heart_mm.structures.data_sample import TubeDataSample
from heart_mm.structures.targets import TubeTargets
from heart_mm.structures.views import Views
from heart_mm.text.typography import typed_plainly

REMEMBERED = 512  # sentences that it was taught
FEWEST_VIDEOS = 2  # whose sentences a new one must be like
SAME = 0.999  # the cosine of one sentence with itself, on any machine
MATCH_REACH, DOUBT = 4, 0.1  # key frames on each side, and a match below which all are alike
LOOKS = 2
SMALL, LARGE = 1.5, 3.5  # cells in a box's side: the second look counts fully, and half


@MODELS.register_module()
class FeatureHead(Grounder):
    """Finds what it was taught on frozen features, and leaves the rest to the pretrained detector.

    Args:
        channels, axes, dropout: those of `CellEncoder`.
        detector: the config of a `PretrainedDetector`.
        text_channels: of that detector's embeddings.
        familiar: the head answers a sentence that is at least this like those of two videos that
            it was taught. With 0 it answers all.
        kwargs: those of `Grounder`.
    """

    taught: Tensor
    log_size: Tensor

    def __init__(
        self,
        width: int = 64,
        channels: int = 384,
        axes: int = 64,
        dropout: float = 0.15,
        detector: dict[str, Any] | None = None,
        text_channels: int = 512,
        familiar: float = 0.55,
        loss: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        kwargs.setdefault('data_preprocessor', {'type': 'RawClipPreprocessor'})
        super().__init__(width, loss or {'type': 'HeadLoss'}, **kwargs)
        self.detector = MODELS.build(detector or {'type': 'PretrainedDetector'})
        self.familiar = familiar
        self.register_buffer('taught', torch.zeros(REMEMBERED, 2, text_channels))
        self.register_buffer('log_size', torch.zeros(2))  # of a typical box, in cells
        self.visual = CellEncoder(channels, axes, width, dropout)
        self.text = nn.Linear(text_channels, 3 * width)
        nn.init.zeros_(self.text.weight)  # so only directions that it was taught ever count
        nn.init.normal_(self.text.bias, std=0.1)
        self.matcher = nn.Linear(width, width)
        self.box_head = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, 4))
        self.timing, self.second_look = Timing(width), SecondLook(width)

    @property
    def window(self) -> int:
        return WINDOW

    def encoders(self) -> dict[str, nn.Module]:
        return {'visual': self.visual, 'text': self.text, 'cross_modal': self.matcher}

    @torch.no_grad()
    def fit(self, examples: Iterable[tuple[Tensor, TubeTargets]]) -> None:
        if self.log_size.any():  # it has trained, on the axes that it has
            return
        clips, tubes = zip(*examples, strict=True)
        self.visual.fit(map(self._checked, clips))
        sizes = [
            x.boxes[x.box_weights > 0][:, 2:] * x.boxes.new_tensor(clip.shape[:1:-1])
            for clip, x in zip(clips, tubes, strict=True)
        ]
        self.log_size.copy_(torch.cat(sizes).log().mean(dim=0).nan_to_num())

    @torch.no_grad()
    def note_sentences(self, records: Sequence[Record]) -> None:
        # A video counts once for each sentence, and the commonest sentences come first.
        counts = Counter(query for _, query in {(x.video, x.query): 0 for x in records})
        new = [*[query] * min(n, FEWEST_VIDEOS) for query, n in counts.most_common(REMEMBERED)]
        known = self.taught[self.taught.flatten(1).any(dim=1)]
        rows = self._embedded([*map(typed_plainly, new)])
        is_again = (known[:, None, 1] * rows[:, 1]).sum(dim=2).gt(SAME).sum(dim=1) >= FEWEST_VIDEOS
        rows = torch.cat([rows, known[~is_again]])[:REMEMBERED]
        self.taught.zero_()
        self.taught[: len(rows)] = rows

    def knows(self, sentence: str) -> bool:
        cosines = (self.taught * self._embedded([sentence])).sum(dim=2).clamp(min=0)
        return bool(cosines.prod(dim=1).sqrt().topk(FEWEST_VIDEOS).values[-1] >= self.familiar)

    def likeness(self, sentences: Sequence[str]) -> Tensor:
        """(B, B) cosines, by the detector."""
        whole = self._embedded(sentences)[:, 1]
        return (whole[:, None] * whole).sum(dim=2)

    def encode_frames(self, clips: Sequence[Tensor]) -> CellFeatures:
        by_shape = defaultdict(list)
        for index, clip in enumerate(clips):
            by_shape[self._checked(clip).shape].append(index)
        grids: dict[int, Tensor] = {}
        for members in by_shape.values():
            cells = torch.stack([clips[i].permute(0, 2, 3, 1) for i in members])
            grids |= zip(members, self.visual(cells), strict=True)
        frames = grid_features([grids[i] for i in range(len(clips))])
        return CellFeatures(**vars(frames), clips=list(clips))

    def encode_text(self, sentences: Sequence[str]) -> Tokens:
        """Three tokens: what to look for, how to box and time it, and what to check."""
        values = self.text(self._embedded(sentences)[:, 1]).float().unflatten(1, (3, -1))
        return Tokens(values, torch.ones_like(values[..., 0], dtype=torch.bool))

    def fuse(self, frames: FrameFeatures, text: Tokens) -> HeatMaps:
        assert isinstance(frames, CellFeatures)
        (wanted, sentences, checked), layout = text.values.unbind(dim=1), frames.layout
        cells = frames.cells
        heat = (cells.flatten(1, 2) @ wanted[..., None]).view(cells.shape[:3]).float()
        heat = heat.masked_fill(~frames.cell_mask[:, None], -1e4)
        states = (heat.softmax(dim=2)[:, :, None] @ cells).squeeze(2).float()
        return HeatMaps(
            layout.pack(cells),
            layout.repeat(frames.cell_mask),
            layout.repeat(frames.positions),
            states,
            Tokens(states, layout.mask).mean(),
            layout,
            frames,
            sentences,
            heat,
            (self.matcher(states) * checked[:, None]).sum(dim=2),
        )

    def decode(self, fused: FusedFeatures) -> HeadPrediction:
        """Only outside training are the boxes linked and looked at again."""
        assert isinstance(fused, HeatMaps)
        frames, real, heat = fused.frames, fused.layout.mask, fused.heat.softmax(dim=2)
        with torch.autocast(heat.device.type, enabled=False):
            places = heat.detach() @ frames.centres * frames.grids[:, None]
            peaks = fused.heat.amax(dim=2, keepdim=True) - fused.heat.logsumexp(dim=2, keepdim=True)
            members = self.timing(fused.frame_tokens, places, peaks, fused.sentences, real)
            match = local_mean(fused.match[..., None], real, MATCH_REACH)[..., 0].sigmoid() * real
            # Frames count less only where others of the clip match far better.
            relative = (match + DOUBT) / (match.amax(dim=1, keepdim=True) + DOUBT)
            gate = (1.5 * relative).clamp(max=1) * real
            actionness = members.mean(dim=1).sigmoid() * gate
            least = SPAN_SHARE * actionness.amax(dim=1, keepdim=True)
        if self.training:
            boxes = self.boxes_at(fused, heat.argmax(dim=2, keepdim=True)).squeeze(2)
        else:
            tracks = [self._follow(fused, i, heat[i], actionness[i]) for i in range(len(heat))]
            boxes = fused.layout.pad(torch.cat(tracks))
        return HeadPrediction(
            boxes=boxes.clamp(0, 1)[None],
            boundary_logits=boundaries_of_actionness(4 * (actionness - least))[None],
            actionness_logits=actionness.logit(eps=1e-6)[None],
            frame_mask=real,
            states=fused.frame_tokens,
            cell_attention=heat[None],
            member_logits=members,
            match=match,
        )

    def boxes_at(self, fused: HeatMaps, cells: Tensor, clips: slice = slice(None)) -> Tensor:
        """(B, T, K, 4): the boxes that those (B, T, K) cells give."""
        frames, places = fused.frames, cells[..., None]
        states = frames.cells[clips, : cells.shape[1]].take_along_dim(places, dim=2).float()
        with torch.autocast(cells.device.type, enabled=False):
            answers = self.box_head(states + fused.sentences[clips, None, None]) / 2
        sizes = (answers[..., 2:] + self.log_size).clamp(-3, 5).exp()
        offsets = answers[..., :2] * (1 + sizes.detach() / 4)
        grids = frames.grids[clips, None, None]
        centres = frames.centres[clips, None].take_along_dim(places, dim=2)
        return torch.cat([centres + offsets / grids, sizes / grids], dim=3)

    def loss(self, output: GrounderOutput, targets: TubeTargets) -> dict[str, Tensor]:
        return self.tube_loss(self, output, targets)

    def read_tubes(
        self,
        prediction: Prediction,
        frame_ids: Sequence[np.ndarray],
        shapes: Sequence[tuple[int, int]],
    ) -> list[Tube]:
        """Spans end between key frames, and a score also says how well the sentence matches."""
        assert isinstance(prediction, HeadPrediction)
        actionness = prediction.actionness_logits[-1].sigmoid().numpy(force=True)
        matches, tubes = prediction.match.numpy(force=True), []
        found = super().read_tubes(prediction, frame_ids, shapes)
        for tube, own, match in zip(found, actionness, matches, strict=True):
            own, match = own[: len(tube.frames)], match[: len(tube.frames)]
            tube = replace(tube, span=span_of(own, tube.frames))
            score = np.interp(tube.dense()[0], tube.frames, own * match).mean()
            tubes.append(replace(tube, score=float(score)))
        return tubes

    def predict(
        self, inputs: Sequence[Views | None], samples: list[TubeDataSample]
    ) -> list[Tube | None]:
        own = [x if self.knows(y.query) else None for x, y in zip(inputs, samples, strict=True)]
        found = zip(super().predict(own, samples), inputs, samples, strict=True)
        device = self.taught.device
        return [
            self.detector.find(sample.record, sample.segment, device)
            if views and not tube
            else tube
            for tube, views, sample in found
        ]

    @torch.no_grad()
    def _follow(self, fused: HeatMaps, index: int, heat: Tensor, actionness: Tensor) -> Tensor:
        """One clip's (T, 4) boxes."""
        clip, grid = fused.frames.clips[index], fused.frames.grids[index]
        frames, _, rows, columns = clip.shape
        peaks = peaks_of(heat[:frames, : rows * columns].unflatten(1, (rows, columns)))
        offered = self.boxes_at(fused, peaks.cells.flatten(1)[None], slice(index, index + 1))
        coarse, mass = linked(peaks, offered.view(*peaks.cells.shape, 4), grid)
        boxes, sentence = coarse, fused.sentences[index].expand(frames, -1)
        for _ in range(LOOKS):
            boxes = self.second_look(crops_of(clip, boxes[:, None]), sentence)
        side = (coarse[:, 2:] * grid).prod(dim=1, keepdim=True).sqrt()
        boxes = coarse.lerp(boxes, 1 - ((side - SMALL) / (LARGE - SMALL)).clamp(0, 1) / 2)
        with torch.autocast(boxes.device.type, enabled=False):
            return steadied(boxes, (mass + 0.01) * (actionness[:frames] + 0.05))

    def _embedded(self, sentences: Sequence[str]) -> Tensor:
        """(B, 2, E)."""
        rows = torch.stack([self.detector.embed(sentence) for sentence in sentences])
        if rows.shape[2] != self.taught.shape[2]:
            raise InputError(f'Set model.grounder.text_channels to {rows.shape[2]}.')
        return rows.to(self.taught.device)

    def _checked(self, clip: Tensor) -> Tensor:
        if (channels := clip.shape[1] - OTHER_CHANNELS) != len(self.visual.projection):
            hint = f'Set model.grounder.channels to {channels}.'
            raise InputError(hint if channels > 0 else 'FeatureHead needs the step LoadFeatures.')
        return clip
