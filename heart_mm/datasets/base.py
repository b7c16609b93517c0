from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dataset import BaseDataset, Compose

from heart_mm.errors import InputError, VideoError
from heart_mm.registry import TRANSFORMS
from heart_mm.structures import Record, Tube
from heart_mm.structures.data_sample import TubeDataSample
from heart_mm.text.typography import typed_plainly

FEW_RECORDS = 5000  # packing fewer for the workers takes longer than it is worth

_MAY_BE_GONE = ContextVar('may_be_gone', default=0.0)  # a share of a dataset's videos

Item = dict[str, Any]  # `inputs` and `data_samples`


class RecordDataset(BaseDataset):
    """Feeds records to a pipeline. A subclass only reads them.

    The pipeline sees an answer only in labelled training. In `test_mode` the answer joins the
    sample after the pipeline, for the metric alone.

    Args:
        labelled: false drops every answer as the records are read.
        exclude_videos: names of video files to leave out.
        kwargs: those of MMEngine's `BaseDataset`.
    """

    is_download = False  # whose videos come and go by the archive, not one by one
    missing_video_hint = 'Video paths are absolute, or relative to the file that lists them.'

    def __init__(
        self, labelled: bool = True, exclude_videos: Sequence[str] = (), **kwargs: Any
    ) -> None:
        self.labelled = labelled
        self._excluded = {Path(name).stem for name in exclude_videos}
        steps = kwargs.pop('pipeline', None) or ()  # built here, whatever the default scope
        pipeline = [TRANSFORMS.build(x) if isinstance(x, dict) else x for x in steps]
        super().__init__(pipeline=pipeline, **kwargs)

    @abstractmethod
    def read_records(self) -> list[Record]: ...

    def official_count(self) -> int | None:
        """How many records the published file of this name gives."""
        return None

    def uses(self, record: Record) -> bool:
        return record.video.stem not in self._excluded

    def load_data_list(self) -> list[dict[str, Any]]:
        records = [record for record in self.read_records() if self.uses(record)]
        if not records:
            raise InputError(f'{self.ann_file}: no records to use. Check the file and its filters.')
        problem, share = self.missing_videos(records)
        if share > _MAY_BE_GONE.get():
            raise InputError(problem)
        if not self.labelled:
            records = [record.unlabelled() for record in records]
        elif not self.test_mode and (bare := next((r for r in records if not r.answer), None)):
            raise InputError(
                f'{bare.origin}: no span or boxes, which the source needs for training. '
                'Add them, or use this file as the target.'
            )
        self.serialize_data &= len(records) > FEW_RECORDS
        return [{'record': record} for record in records]

    def records(self) -> list[Record]:
        return [self.get_data_info(index)['record'] for index in range(len(self))]

    def prepare_data(self, idx: int) -> Item:
        return self.load_together([idx])[0]

    def __getitems__(self, indices: list[int]) -> list[Item]:
        """A loader's batch. In `test_mode` the samples of one clip share its frames."""
        if not self.test_mode:
            return [self[index] for index in indices]
        items: dict[int, Item] = {}
        for group in self.by_clip(indices):
            items |= dict(zip(group, self.load_together(group), strict=True))
        return [items[index] for index in indices]

    def by_clip(self, indices: Iterable[int]) -> list[list[int]]:
        groups = defaultdict(list)
        for index in indices:
            groups[self.get_data_info(index)['record'].clip].append(index)
        return list(groups.values())

    def load_together(self, indices: Sequence[int]) -> list[Item]:
        """Samples of one clip, from one run of the pipeline."""
        records: list[Record] = [self.get_data_info(index)['record'] for index in indices]
        try:
            items = load_clip(self.pipeline, records, with_answers=not self.test_mode)
        except VideoError as error:
            if not self.test_mode:
                raise VideoError(f'{records[0].origin}: {error}') from None
            items = [_without_frames(record, error) for record in records]
        for index, record, item in zip(indices, records, items, strict=True):
            if self.test_mode:
                item['data_samples'].set_metainfo({'sample_idx': index})
                item['data_samples'].gt_tube = record.tube()
        return items

    def missing_videos(self, records: Sequence[Record]) -> tuple[str | None, float]:
        """One line about the videos that are not there, and their share of all."""
        users = {record.video: record for record in reversed(records)}
        if not (missing := [record for video, record in users.items() if not video.exists()]):
            return None, 0
        return (
            f'{missing[-1].origin}: the video {missing[-1].video} is missing. Found '
            f'{len(users) - len(missing):,} of the {len(users):,} videos that are expected. '
            f'{self.missing_video_hint}'
        ), len(missing) / len(users)


@contextmanager
def some_videos_may_be_gone(is_resumed: bool) -> Iterator[None]:
    """A run that goes on skips a deleted video, as it would have if it had never stopped."""
    with _MAY_BE_GONE.set(0.5 if is_resumed else _MAY_BE_GONE.get()):
        yield


def load_clip(pipeline: Compose, records: Sequence[Record], with_answers: bool) -> list[Item]:
    """An item for each record of one clip. All hold the same `Views`."""
    first, *others = (pipeline_input(r, r.tube() if with_answers else None) for r in records)
    packed = pipeline(first | {'others': others})
    return [packed, *packed.pop('others', ())]


def pipeline_input(record: Record, tube: Tube | None = None) -> dict[str, Any]:
    return {
        'record': record.unlabelled(),
        'filename': str(record.video),
        'query': typed_plainly(record.query),
        'tube': tube,
    }


def _without_frames(record: Record, error: VideoError) -> Item:
    metainfo = {
        'problem': f'{record.origin} scores 0: {error}',  # a loader's worker cannot log it
        'record': record.unlabelled(),
        'query': record.query,
        'frame_ids': np.empty(0, dtype=int),
        'segment': record.segment,
        'ori_shape': record.frame_shape,
    }
    return {'inputs': None, 'data_samples': TubeDataSample(metainfo=metainfo)}
