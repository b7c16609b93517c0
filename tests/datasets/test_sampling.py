import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heart_mm.datasets.transforms import ResizeClip, SampleAtRate
from heart_mm.structures import Record, Tube


def sampled(step, segment, fps, span=None, video_fps=1):
    tube = span and Tube.from_track(span[0], np.ones((span[1] - span[0] + 1, 4)))
    record = Record('1', 'a.mp4', 'it', segment, fps=fps)
    results = dict(record=record, tube=tube, total_frames=segment[1] + 1, avg_fps=video_fps)
    return step(results)['frame_inds'].tolist()


@given(st.integers(0, 500), st.integers(1, 3000), st.sampled_from([3, 10, 23.976, 25, 29.97]))
def test_rate_sampling_equals_a_plain_loop(first, length, fps):
    kept = [first]
    for frame in range(first, first + length):
        if int(frame * (5 / fps)) > int(kept[-1] * (5 / fps)):
            kept.append(frame)
    if len(kept) > 200:
        kept = [kept[j * len(kept) // 200] for j in range(200)]
    assert sampled(SampleAtRate(5, 200), (first, first + length), fps) == kept


def test_the_videos_rate_serves_where_the_record_has_none_and_stcat_keeps_the_end():
    assert sampled(SampleAtRate(5, 200), (0, 13), None, video_fps=25) == [0, 5, 10]
    assert sampled(SampleAtRate(5, 200, keep_end=True), (0, 13), 25) == [0, 5, 10, 12]
    assert sampled(SampleAtRate(5, 3, keep_end=True), (0, 13), 25) == [0, 5, 12]
    assert sampled(SampleAtRate(5, 200, keep_end=True), (4, 4), 25) == [4]


@pytest.mark.parametrize(
    ('span', 'firsts', 'lasts'), [((9, 16), {0, 5}, {20, 25}), ((11, 13), {0, 5}, {15, 20, 25})]
)
def test_a_crop_keeps_a_frame_on_each_side_of_a_span_that_it_never_misses(span, firsts, lasts):
    np.random.seed(0)
    clips = [sampled(SampleAtRate(5, 200, crop_prob=1), (0, 29), 25, span) for _ in range(60)]
    assert ({clip[0] for clip in clips}, {clip[-1] for clip in clips}) == (firsts, lasts)
    assert all(any(span[0] <= frame <= span[1] for frame in clip) for clip in clips)


def test_one_of_several_sizes_is_drawn_for_a_whole_clip():
    np.random.seed(0)
    frames, resize = np.zeros((2, 10, 20, 3), np.uint8), ResizeClip([4, 6, 9], max_side=16)
    shapes = {np.stack(resize({'imgs': frames})['imgs']).shape[1:3] for _ in range(30)}
    assert shapes == {(4, 8), (6, 12), (8, 16)}
