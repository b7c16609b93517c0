"""From a record to the frames that the model sees, and the true boxes on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from heart_mm.datasets.video import Video
from heart_mm.errors import InputError
from heart_mm.registry import TRANSFORMS

Results = dict[str, Any]
CACHED_FRAMES = 128


@TRANSFORMS.register_module()
class OpenVideo:
    def __call__(self, results: Results) -> Results:
        video = Video(results['filename'])
        return results | {'video_reader': video, 'total_frames': len(video), 'avg_fps': video.fps}


@TRANSFORMS.register_module()
@dataclass
class DecodeFrames:
    """Decode the sampled frames. Sides over `max_side` shrink at once, to bound memory.

    Args:
        cache_mb: each process keeps whole short videos, decoded, until they fill this much.
    """

    max_side: int | None = 1280
    cache_mb: float = 0

    def __post_init__(self) -> None:
        self._cache: dict[Any, tuple[np.ndarray, tuple[int, int]]] = {}
        self._room = self.cache_mb * 1e6

    def __call__(self, results: Results) -> Results:
        video, wanted = results.pop('video_reader'), results['frame_inds']
        if video.key not in self._cache and self._room > 0 and len(video) <= CACHED_FRAMES:
            self._cache[video.key] = video.read(range(len(video)), self.max_side)
            self._room -= self._cache[video.key][0].nbytes
        if cached := self._cache.get(video.key):
            frames, shape = cached[0][wanted], cached[1]
        else:
            frames, shape = video.read(wanted, self.max_side)
        return results | {'imgs': frames, 'original_shape': shape}


@TRANSFORMS.register_module()
class LoadTube:
    """Put the true tube, if there is one, on the sampled frames."""

    def __call__(self, results: Results) -> Results:
        tube, record = results['tube'], results['record']
        if tube is None:
            return results
        height, width = record.frame_shape or results['original_shape']
        in_span = tube.covers(results['frame_inds'])
        boxes = tube.boxes_at(results['frame_inds']) / (width, height, width, height)
        boxes[~in_span] = np.nan
        given = tube.boxes[~np.isnan(tube.boxes[:, 0])]
        is_outside = (given[:, :2] >= (width, height)).any(axis=1)
        if len(given) and (is_outside.all() or given.max() <= 1):
            raise InputError(
                f'{record.origin}: the boxes do not fit the {width} x {height} picture. '
                'Give them in pixels of this video.'
            )
        return results | {'boxes': boxes.clip(0, 1), 'in_span': in_span}
