"""From a record to the frames that the model sees, and the true boxes on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from heart_mm.datasets.video import Video
from heart_mm.errors import InputError, VideoError
from heart_mm.registry import TRANSFORMS
from heart_mm.structures import Span

Results = dict[str, Any]

# Annotation tools and decoders can disagree about the last frame or two of a video.
FRAME_COUNT_SLACK = 2


@TRANSFORMS.register_module()
class OpenVideo:
    def __call__(self, results: Results) -> Results:
        video = Video(results['filename'])
        return results | {'video_reader': video, 'total_frames': len(video)}


@TRANSFORMS.register_module()
@dataclass
class SampleClip:
    """Choose up to `num_frames` evenly spaced frames of the segment.

    With a true tube, the clip is first cut at random around its span with probability
    `crop_prob`, and always holds a frame of the span. Without one, neither happens.
    """

    num_frames: int
    crop_prob: float = 0.0

    def __call__(self, results: Results) -> Results:
        first, last = segment = self._segment(results)
        span = results['tube'].span if results['tube'] else None
        if span and np.random.random() < self.crop_prob:
            first = np.random.randint(first, span[0]) if span[0] > first else first
            last = np.random.randint(span[1], last) + 1 if span[1] < last else last
        count = min(self.num_frames, last - first + 1)
        frames = first + np.arange(count) * (last - first) // max(count - 1, 1)
        if span and not results['tube'].covers(frames).any():
            middle = min(sum(span) // 2, last)
            frames[np.abs(frames - middle).argmin()] = middle
        return results | {'segment': segment, 'frame_inds': frames}

    @staticmethod
    def _segment(results: Results) -> Span:
        end = results['total_frames'] - 1
        first, last = results['record'].segment or (0, end)
        starts, stops = results['tube'].span if results['tube'] else (first, last)
        if max(first, starts) > end or max(last, stops) > end + FRAME_COUNT_SLACK:
            raise VideoError(
                f'{results["filename"]}: ends at frame {end}, but the record goes on to frame '
                f'{max(last, stops)}. Correct the record, or replace the video.'
            )
        return first, min(last, end)


@TRANSFORMS.register_module()
@dataclass
class DecodeFrames:
    """Decode the sampled frames. Sides over `max_side` shrink at once, to bound memory."""

    max_side: int | None = 1280

    def __call__(self, results: Results) -> Results:
        frames, shape = results.pop('video_reader').read(results['frame_inds'], self.max_side)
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
