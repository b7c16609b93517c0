"""From a record to the frames that the model sees, and the true boxes on them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from heart_mm.errors import InputError
from heart_mm.io.validation import require_boxes_fit
from heart_mm.io.video import Video
from heart_mm.io.video.cache import DiskCache, MemoryCache
from heart_mm.registry import TRANSFORMS

Results = dict[str, Any]


def sentences(results: Results) -> list[Results]:
    """The dict of each sentence about the clip, to be read or changed in place."""
    return [results, *results.get('others', ())]


@TRANSFORMS.register_module()
class OpenVideo:
    def __call__(self, results: Results) -> Results:
        record = replace(results['record'], video=Path(results['filename']))
        video = Video.of(record, threads=torch.get_num_threads())  # 1 in a loader's worker
        return results | {'video_reader': video, 'total_frames': len(video), 'avg_fps': video.fps}


@TRANSFORMS.register_module()
@dataclass
class DecodeFrames:
    """Decode the sampled frames. Sides over `max_side` shrink at once, to bound memory.

    Args:
        cache_mb: each process keeps whole short videos, decoded, until they fill this much.
        disk_cache: the arguments of a `DiskCache`, which takes the place of that.
    """

    max_side: int | None = 1280
    cache_mb: float = 0
    disk_cache: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        try:
            disk = DiskCache(**self.disk_cache) if self.disk_cache else None
        except TypeError as error:
            raise InputError(f'The disk_cache of DecodeFrames is wrong: {error}.') from None
        self.cache = disk or MemoryCache(self.cache_mb)

    def __call__(self, results: Results) -> Results:
        video = results.pop('video_reader')
        frames, shape = self.cache.read(video, results['frame_inds'], self.max_side)
        return results | {'imgs': frames, 'original_shape': shape}


@TRANSFORMS.register_module()
class LoadTube:
    """Put each true tube, if there are any, on the sampled frames."""

    def __call__(self, results: Results) -> Results:
        height, width = results['record'].frame_shape or results['original_shape']
        for own in sentences(results):
            if (tube := own['tube']) is None:
                continue
            require_boxes_fit(own['record'], tube, (height, width))
            in_span = tube.covers(results['frame_inds'])
            boxes = tube.boxes_at(results['frame_inds']) / (width, height, width, height)
            boxes[~in_span] = np.nan
            own.update(boxes=boxes.clip(0, 1), in_span=in_span)
        return results
