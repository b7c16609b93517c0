"""Which of a video's frames the model sees."""

from dataclasses import dataclass

import numpy as np

from heart_mm.datasets.transforms.loading import Results
from heart_mm.errors import VideoError
from heart_mm.registry import TRANSFORMS
from heart_mm.structures import Span, Tube
from heart_mm.structures.sampling import frames_at_rate

# Annotation tools and decoders can disagree about the last frame or two of a video.
FRAME_COUNT_SLACK = 2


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
        segment, tube = _segment(results), results['tube']
        first, last = _crop(segment, tube.span, self.crop_prob) if tube else segment
        count = min(self.num_frames, last - first + 1)
        frames = first + np.arange(count) * (last - first) // max(count - 1, 1)
        return results | {'segment': segment, 'frame_inds': _meeting(tube, frames, last)}


@TRANSFORMS.register_module()
@dataclass
class SampleAtRate:
    """Choose `fps` frames a second, thinned to at most `num_frames`, as the models' authors do.

    Args:
        crop_prob: as in `SampleClip`, but the cut is made among the chosen frames.
        keep_end: also take the last frame that the authors read, as STCAT does.
    """

    fps: float
    num_frames: int
    crop_prob: float = 0.0
    keep_end: bool = False

    def __call__(self, results: Results) -> Results:
        segment, tube = _segment(results), results['tube']
        share = self.fps / (results['record'].fps or results['avg_fps'])
        frames = frames_at_rate(segment, share, self.num_frames - self.keep_end)
        if self.keep_end:
            frames = np.union1d(frames, [max(segment[0], segment[1] - 1)])
        frames = _meeting(tube, frames, segment[1])
        if tube and len(inside := tube.covers(frames).nonzero()[0]):
            first, last = _crop((0, len(frames) - 1), (inside[0], inside[-1]), self.crop_prob)
            frames = frames[first : last + 1]
        return results | {'segment': segment, 'frame_inds': frames}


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


def _crop(whole: Span, span: Span, probability: float) -> Span:
    """With that probability, new ends strictly outside `span` where there is room."""
    first, last = whole
    if np.random.random() < probability:
        first = np.random.randint(first, span[0]) if span[0] > first else first
        last = np.random.randint(span[1], last) + 1 if span[1] < last else last
    return first, last


def _meeting(tube: Tube | None, frames: np.ndarray, last: int) -> np.ndarray:
    """The frames, the nearest of them moved into the span if all miss it."""
    if tube and not tube.covers(frames).any():
        middle = min(sum(tube.span) // 2, last)
        frames[np.abs(frames - middle).argmin()] = middle
    return frames
