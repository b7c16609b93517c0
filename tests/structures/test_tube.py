import numpy as np

from heart_mm.structures import Tube

NAN = [np.nan] * 4


def test_boxes_are_interpolated_only_between_two_given_boxes():
    boxes = [[0, 0, 10, 10], [4, 8, 14, 30], NAN, [1, 1, 2, 2]]
    tube = Tube((8, 31), np.array([10, 14, 20, 30]), np.array(boxes, dtype=float))
    found = tube.boxes_at(np.array([9, 10, 11, 14, 15, 20, 29, 30, 31]))
    expected = [NAN, boxes[0], [1, 2, 11, 15], boxes[1], NAN, NAN, NAN, boxes[3], NAN]
    np.testing.assert_array_equal(found, expected)


def test_trimming_keeps_the_boxes_of_the_span():
    tube = Tube((2, 6), np.array([0, 4, 8]), np.array([[0, 0, 8, 8], [4, 4, 8, 8], [0, 0, 4, 4.0]]))
    trimmed, frames = tube.trimmed(), np.arange(2, 7)
    assert trimmed.frames.tolist() == [2, 4, 6]
    np.testing.assert_array_equal(trimmed.boxes_at(frames), tube.boxes_at(frames))
