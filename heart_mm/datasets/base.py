from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dataset import BaseDataset
from mmengine.logging import MMLogger

from heart_mm.errors import InputError, VideoError
from heart_mm.structures import Record, Tube
from heart_mm.structures.data_sample import TubeDataSample

# A word processor's quotes and spaces would be other tokens than the same sentence typed plainly.
STRAIGHT_QUOTES = str.maketrans('\u2018\u2019\u201c\u201d', '\'\'""')


class RecordDataset(BaseDataset):
    """Feeds records to a pipeline. A subclass only reads them.

    The pipeline sees an answer only in labelled training. In `test_mode` the answer joins the
    sample after the pipeline, for the metric alone.

    Args:
        labelled: false drops every answer as the records are read.
        exclude_videos: names of video files to leave out.
        kwargs: those of MMEngine's `BaseDataset`.
    """

    missing_video_cure = 'Video paths are absolute, or relative to the file that lists them.'

    def __init__(
        self, labelled: bool = True, exclude_videos: Sequence[str] = (), **kwargs: Any
    ) -> None:
        self.labelled = labelled
        self._excluded = {Path(name).stem for name in exclude_videos}
        super().__init__(**kwargs)

    @abstractmethod
    def read_records(self) -> list[Record]: ...

    def load_data_list(self) -> list[dict[str, Any]]:
        records = [r for r in self.read_records() if r.video.stem not in self._excluded]
        if not records:
            raise InputError(f'{self.ann_file}: no records to use. Check the file and its filters.')
        self._require_videos(records)
        if not self.labelled:
            records = [record.unlabelled() for record in records]
        elif not self.test_mode and (bare := next((r for r in records if not r.answer), None)):
            raise InputError(
                f'{bare.origin}: no span or boxes, which the source needs for training. '
                'Add them, or use this file as the target.'
            )
        return [{'record': record} for record in records]

    def records(self) -> list[Record]:
        return [self.get_data_info(index)['record'] for index in range(len(self))]

    def prepare_data(self, idx: int) -> dict[str, Any]:
        record: Record = self.get_data_info(idx)['record']
        tube = record.tube()
        results = pipeline_input(record, None if self.test_mode else tube)
        try:
            packed = self.pipeline(results)
        except VideoError as error:
            if not self.test_mode:
                raise VideoError(f'{record.origin}: {error}') from None
            MMLogger.get_current_instance().warning(f'{record.origin} scores 0: {error}')
            packed = _without_frames(record)
        if self.test_mode:
            packed['data_samples'].gt_tube = tube
        return packed

    def _require_videos(self, records: list[Record]) -> None:
        users = {record.video: record for record in reversed(records)}
        if missing := [record for video, record in users.items() if not video.is_file()]:
            raise InputError(
                f'{missing[-1].origin}: the video {missing[-1].video} is missing '
                f'({len(missing)} of {len(users)} videos are). {self.missing_video_cure}'
            )


def pipeline_input(record: Record, tube: Tube | None = None) -> dict[str, Any]:
    return {
        'record': record.unlabelled(),
        'filename': str(record.video),
        'query': ' '.join(record.query.translate(STRAIGHT_QUOTES).split()),
        'tube': tube,
    }


def _without_frames(record: Record) -> dict[str, Any]:
    metainfo = {
        'record': record.unlabelled(),
        'query': record.query,
        'frame_ids': np.empty(0, dtype=int),
        'segment': record.segment,
        'ori_shape': record.frame_shape,
    }
    return {'inputs': None, 'data_samples': TubeDataSample(metainfo=metainfo)}
