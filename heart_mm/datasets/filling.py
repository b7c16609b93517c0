"""Filling the feature store with all that a pipeline of cells can ask for."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import batched
from typing import Any

from heart_mm.datasets.transforms import LoadFeatures, OpenStoredVideo, SampleKeyFrames
from heart_mm.errors import VideoError
from heart_mm.io.stored_video import Part, StoredVideo
from heart_mm.io.validation import segment_within
from heart_mm.structures import Record

FRAMES_AT_ONCE = 64


def parts_of(steps: list[Any], records: Iterable[Record], problems: list[str]) -> Iterator[Part]:
    """None unless the pipeline's steps read cells. An unreadable video joins `problems`."""
    kinds = OpenStoredVideo, SampleKeyFrames, LoadFeatures
    own: list[Any] = [step for step in steps if isinstance(step, kinds)]
    if len(own) != len(kinds):
        return
    opener, sampler, loader = own

    def encode(record: Record, frames: tuple[int, ...]) -> None:  # no video is held open till then
        loader.read(StoredVideo(record, opener.store), frames)

    for record in {record.clip: record.unlabelled() for record in records}.values():
        try:
            video = StoredVideo(record, opener.store)
            first, last = segment = segment_within(record, len(video))
        except VideoError as error:
            problems.append(str(error))
            continue
        keys = sampler.keys(len(video), record.fps or video.fps, segment).tolist()
        for frames in batched(keys, FRAMES_AT_ONCE, strict=False):
            seconds = (last - first + 1) / video.fps * len(frames) / len(keys)
            missing = video.lacks(loader.encoder, frames)
            yield Part(record, seconds, missing, partial(encode, record, frames))
