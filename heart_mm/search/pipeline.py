"""Any model behind its test pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from mmengine.dataset import Compose, pseudo_collate

from heart_mm.datasets.base import load_clip
from heart_mm.io.formats.tube_file import with_noun
from heart_mm.io.video import Video
from heart_mm.models import Grounder
from heart_mm.models.weak import ObjectGrounder
from heart_mm.structures import Record, Span, Tube


@dataclass
class PipelineSearcher:
    """A `Searcher`. Sentences about one clip share its decoding and its frames' features.

    Any step may read the sentences, so the whole pipeline runs in `search`. A step with a frozen
    encoder, such as `ExtractRegions`, goes to the feature store itself.
    """

    model: Grounder | ObjectGrounder
    pipeline: Compose
    fingerprint: str
    batch_size: int = 1

    def __post_init__(self) -> None:
        self.follows_nouns = isinstance(self.model, ObjectGrounder)

    @property
    def window(self) -> int:
        return self.model.window

    def prepare(self, query: Record) -> Record:
        if not isinstance(self.model, ObjectGrounder):
            return query
        noun = self.model.noun_of(query)
        return query if query.noun else with_noun(query, noun)

    def open(self, query: Record) -> Video:
        return Video.of(query)

    def encode(self, video: Video, frames: Span) -> Span:
        return frames

    @torch.inference_mode()
    def search(self, clips: Sequence[tuple[Span, Sequence[Record]]]) -> list[list[Tube]]:
        found = []
        for frames, queries in clips:
            asked = [replace(query, segment=frames) for query in queries]
            batch = pseudo_collate(load_clip(self.pipeline, asked, with_answers=False))
            found.append([sample.pred_tube for sample in self.model.test_step(batch)])
        return found
