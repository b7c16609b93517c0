from itertools import combinations_with_replacement

import numpy as np
import pytest

from heart_mm.models.weak.tubes import favoured_run, read_tube


@pytest.mark.parametrize('seed', range(30))
def test_the_run_is_the_best_of_all_by_brute_force(seed):
    scores = np.random.default_rng(seed).normal(size=2 + seed // 3)
    gains = (scores - scores.min()) / np.ptp(scores) - 0.5
    runs = combinations_with_replacement(range(len(scores)), 2)
    first, last = favoured_run(scores, absent=99)
    assert gains[first : last + 1].sum() == pytest.approx(
        max(gains[a : b + 1].sum() for a, b in runs)
    )


def test_a_thing_that_stays_in_view_keeps_all_its_frames():
    scores = np.array([9.0, 10, 9.2, 9])
    assert favoured_run(scores, absent=2) == (0, 3)
    assert favoured_run(scores, absent=9) == (1, 1)
    assert favoured_run(np.array([3.0]), absent=5) == (0, 0)


def tube_of(frames, scores, is_regular=None):
    frames = np.array(frames)
    is_regular = np.array(is_regular or [True] * len(frames), dtype=bool)
    boxes = frames[:, None] + np.array([0.0, 0, 9, 9])
    return read_tube(frames, is_regular, np.array(scores, float), boxes, (0, 39), (0, 10))


def test_the_span_reaches_half_way_to_the_next_frame_and_holds_its_boxes_there():
    tube = tube_of([5, 15, 25, 35], [0, 10, 10, 1])
    assert tube.span == (11, 30)
    assert tube.boxes_at(np.array([5, 11, 15, 20, 30, 35]))[:, 0].tolist() == [
        5,
        15,
        15,
        20,
        25,
        35,
    ]
    assert tube_of([5, 15], [10, 10]).span == (0, 39)
    assert 0 < tube_of([5], [-3]).score < tube_of([5], [4]).score < 0.5 < tube.score < 1


def test_frames_that_only_box_accuracy_asked_for_get_a_box_and_do_not_move_the_span():
    plain = tube_of([5, 15, 25, 35], [0, 10, 10, 1])
    tube = tube_of([5, 7, 15, 25, 30, 35], [0, 50, 10, 10, -9, 1], [1, 0, 1, 1, 0, 1])
    assert (tube.span, tube.score) == (plain.span, plain.score)
    assert tube.boxes_at(np.array([7, 30]))[:, 0].tolist() == [7, 30]
