"""The registered datasets of weak grounding: sentences to train on, and objects to score."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from heart_mm.datasets.base import RecordDataset
from heart_mm.datasets.synthetic import kitchen
from heart_mm.errors import InputError
from heart_mm.io.formats import youcook2
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.registry import DATASETS
from heart_mm.structures import Record

YOUCOOK2_URL = 'http://youcook2.eecs.umich.edu'


@DATASETS.register_module()
class ObjectDataset(RecordDataset):
    """The tube file `ann_file`, with a line for each object or only for each sentence.

    Without labels, a sentence about a clip counts once, however many objects it has.
    """

    def read_records(self) -> list[Record]:
        return read_tube_file(self.ann_file, with_answers=self.labelled)

    def load_data_list(self) -> list[dict[str, Any]]:
        records: list[Record] = [item['record'] for item in super().load_data_list()]
        if not self.labelled:
            records = list({(record.clip, record.query): record for record in records}.values())
        return [{'record': _with_scored_frames(record)} for record in records]


@DATASETS.register_module()
class KitchenDataset(ObjectDataset):
    """One split of the generated objects, made below `data_root` on first use."""

    def __init__(self, data_root: str, split: str, videos: int, **kwargs: Any) -> None:
        super().__init__(ann_file=str(kitchen.generate(data_root, split, videos)), **kwargs)


@DATASETS.register_module()
class YouCook2Dataset(ObjectDataset):
    """YouCook2, from its videos or from its official features.

    Args:
        ann_file: the segments' times and sentences.
        box_file: the tracks to score. Without it, the records are the sentences of `subset`.
        video_root, feature_root: one of them: the folder above the videos, or `roi_pooled_feat`.
    """

    def __init__(
        self,
        box_file: str | None = None,
        subset: str = 'training',
        video_root: str | None = None,
        feature_root: str | None = None,
        **kwargs: Any,
    ) -> None:
        if bool(video_root) == bool(feature_root):
            raise InputError('YouCook2Dataset takes one of video_root and feature_root. Give one.')
        self.box_file, self.subset = box_file, subset
        self.video_root, self.root = video_root, str(video_root or feature_root)
        self.missing_video_hint = (
            f"Put YouCook2's videos ({YOUCOOK2_URL}) below {video_root}, named by their ids, or "
            'list those that are gone in exclude_videos.'
            if video_root
            else f'Unpack the region features ({YOUCOOK2_URL}) below {feature_root}.'
        )
        super().__init__(**kwargs)

    def read_records(self) -> list[Record]:
        files = (path for path in (self.ann_file, self.box_file) if path)
        if missing := [path for path in files if not Path(path).is_file()]:
            hint = f'Download it from {YOUCOOK2_URL} and put it there.'
            raise InputError('\n'.join(f'{path} is missing. {hint}' for path in missing))
        locate = (youcook2.in_videos if self.video_root else youcook2.in_features)(self.root)
        if self.box_file:
            return youcook2.read_tracks(self.box_file, self.ann_file, locate)
        return youcook2.read_sentences(self.ann_file, self.subset, locate)

    def uses(self, record: Record) -> bool:
        """A track that is never visible counts for nothing."""
        tube = record.tube()
        return super().uses(record) and (tube is None or len(tube.visible()[0]) > 0)


def _with_scored_frames(record: Record) -> Record:
    tube = record.tube()
    return replace(record, scored_frames=tuple(tube.visible()[0].tolist())) if tube else record
