"""Which of a video's frames the model sees."""

from dataclasses import dataclass

import numpy as np

from heart_mm.datasets.transforms.loading import Results, sentences
from heart_mm.errors import InputError
from heart_mm.io.validation import segment_within
from heart_mm.registry import TRANSFORMS
from heart_mm.structures import Span, Tube
from heart_mm.structures.sampling import frames_at_rate, key_frames, middle_frames, pace_of

MOST_KEYS, FEWEST_KEYS = 1000, 16
WHOLE_SHARE = 0.9  # a span that covers this much of its clip teaches nothing about time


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
        segment, tubes = _segment(results), _tubes(results)
        first, last = _crop(segment, _hull(tubes), self.crop_prob) if tubes else segment
        count = min(self.num_frames, last - first + 1)
        frames = first + np.arange(count) * (last - first) // max(count - 1, 1)
        return results | {'segment': segment, 'frame_inds': _meeting(tubes, frames, last)}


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
        segment, tubes = _segment(results), _tubes(results)
        share = self.fps / (results['record'].fps or results['avg_fps'])
        frames = frames_at_rate(segment, share, self.num_frames - self.keep_end)
        if self.keep_end:
            frames = np.union1d(frames, [max(segment[0], segment[1] - 1)])
        frames = _meeting(tubes, frames, segment[1])
        if inside := np.flatnonzero(sum(tube.covers(frames) for tube in tubes)).tolist():
            first, last = _crop((0, len(frames) - 1), (inside[0], inside[-1]), self.crop_prob)
            frames = frames[first : last + 1]
        return results | {'segment': segment, 'frame_inds': frames}


@TRANSFORMS.register_module()
@dataclass
class SampleByClock:
    """Choose the middle frame of each 1 / `fps` of a second, counted from the video's start.

    Segments and passes thus meet the same frames, whose regions are extracted once. Frames that
    box accuracy scores are added.

    Args:
        num_frames: keep exactly this many, evenly spaced with both ends. A short clip repeats some.
        at_random: keep one from each of that many equal parts instead.
    """

    fps: float = 1
    num_frames: int | None = None
    at_random: bool = False

    def __post_init__(self) -> None:
        if not self.fps > 0 or (self.num_frames is not None and self.num_frames < 1):
            raise InputError('The fps and num_frames of SampleByClock must be above 0.')

    def __call__(self, results: Results) -> Results:
        first, last = segment = _segment(results)
        stride = (results['record'].fps or results['avg_fps']) / self.fps
        frames = np.arange(first, last + 1)
        if stride > 1:
            ticks = middle_frames(np.arange(first // stride, last // stride + 1), stride)
            ticks = np.unique(ticks[(ticks >= first) & (ticks <= last)])
            frames = ticks if len(ticks) else frames[[len(frames) // 2]]
        if count := self.num_frames:
            places = np.linspace(0, len(frames) - 1, count).round()
            if self.at_random:
                places = (np.arange(count) + np.random.random(count)) * len(frames) / count
            frames = frames[places.astype(int)]

        regular = frames
        scored = [*own['record'].scored_frames for own in sentences(results)]
        if scored := [frame for frame in scored if first <= frame <= last]:
            frames = np.union1d(frames, scored)
        is_regular = np.isin(frames, regular)
        return results | {'segment': segment, 'frame_inds': frames, 'is_regular': is_regular}


@TRANSFORMS.register_module()
@dataclass
class SampleKeyFrames:
    """Choose about every `stride`-th frame, on a grid that is fixed to the video.

    The stride is for 24 to 30 frames a second, and follows any other rate.

    Args:
        num_frames: keep a random run of this many, which meets any true span. Where that is the
            whole clip, they are also spread out, to differ more.
    """

    stride: int = 6
    num_frames: int | None = None

    def __post_init__(self) -> None:
        if self.stride < 1 or (self.num_frames is not None and self.num_frames < 1):
            raise InputError('The stride and num_frames of SampleKeyFrames must be above 0.')

    def __call__(self, results: Results) -> Results:
        segment, tubes, count = _segment(results), _tubes(results), self.num_frames
        fps = results['record'].fps or results['avg_fps']
        keys = self.keys(results['total_frames'], fps, segment)
        if count and count < len(keys):
            inside = np.flatnonzero(tubes[0].covers(keys)) if tubes else np.empty(0, int)
            is_whole = len(inside) >= WHOLE_SHARE * len(keys)
            gap = 1 + np.random.randint(len(keys) // count) if is_whole else 1
            length = (count - 1) * gap + 1
            met = np.random.choice(inside if len(inside) else len(keys))
            first = min(max(met - np.random.randint(length), 0), len(keys) - length)
            keys = keys[first : first + length : gap]
        keys = keys[:: -(-len(keys) // MOST_KEYS)]
        return results | {'segment': segment, 'frame_inds': _meeting(tubes, keys, segment[1])}

    def keys(self, frames: int, fps: float, segment: Span) -> np.ndarray:
        grid = key_frames(frames, max(1, self.stride * pace_of(fps)), FEWEST_KEYS, segment)
        return grid[grid.searchsorted(segment[0]) : grid.searchsorted(segment[1], 'right')]


def _tubes(results: Results) -> list[Tube]:
    return [own['tube'] for own in sentences(results) if own['tube']]


def _hull(tubes: list[Tube]) -> Span:
    return min(tube.span[0] for tube in tubes), max(tube.span[1] for tube in tubes)


def _segment(results: Results) -> Span:
    span = _hull(tubes) if (tubes := _tubes(results)) else None
    return segment_within(results['record'], results['total_frames'], span)


def _crop(whole: Span, span: Span, probability: float) -> Span:
    """With that probability, new ends strictly outside `span` where there is room."""
    first, last = whole
    if np.random.random() < probability:
        first = np.random.randint(first, span[0]) if span[0] > first else first
        last = np.random.randint(span[1], last) + 1 if span[1] < last else last
    return first, last


def _meeting(tubes: list[Tube], frames: np.ndarray, last: int) -> np.ndarray:
    """The frames, the nearest of them moved into each span that all miss."""
    for done, tube in enumerate(tubes):
        if not tube.covers(frames).any():
            middle = min(sum(tube.span) // 2, last)
            others = np.delete(frames, np.abs(frames - middle).argmin())
            is_spare = all(earlier.covers(others).any() for earlier in tubes[:done])
            frames = np.union1d(others if is_spare else frames, [middle])
    return frames
