import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heart_mm.search.answers import Answerer
from heart_mm.structures import Record, Tube


class Footage:
    fps, shape = 1, (9, 9)

    def __len__(self):
        return 2000

    def seconds(self, span):
        return span


class Seer:
    """Finds the part of each sentence's event that it is shown, and else a weak whole window."""

    def __init__(self, events, window, batch_size):
        self.events, self.window, self.batch_size, self.looks = events, window, batch_size, []

    def prepare(self, query):
        return query

    def open(self, query):
        return Footage()

    def encode(self, video, frames):
        self.looks.append(frames)
        return frames

    def search(self, clips):
        return [
            [self.find(frames, *self.events[int(x.query)]) for x in own] for frames, own in clips
        ]

    def find(self, frames, first, last):
        seen = max(first, frames[0]), min(last, frames[1])
        span, score = (seen, 0.9) if seen[0] <= seen[1] else (frames, 0.1)
        ids = np.unique(span)
        return Tube(span, ids, ids[:, None] + np.array([0.0, 0, 5, 5]), score)


spans = st.lists(st.integers(7, 1000), min_size=2, max_size=2).map(lambda x: tuple(sorted(x)))


@given(st.lists(spans, min_size=1, max_size=3), st.integers(2, 600), st.integers(1, 50))
def test_an_event_of_any_length_and_place_is_found_whole(events, window, batch_size):
    seer = Seer(events, window, batch_size)
    queries = [Record(str(i), 'a.mp4', str(i), (7, 1000)) for i in range(len(events))]
    (answers,) = Answerer(seer).answers(queries)
    tubes, looks = [answer.record.tube() for answer in answers], seer.looks
    assert [tube.span for tube in tubes] == events
    for tube, (first, last) in zip(tubes, events, strict=True):
        frames = np.arange(first, last + 1)
        assert tube.boxes_at(frames)[:, 0] == pytest.approx(frames)
        assert tube.score == pytest.approx(0.9)
    assert all(7 <= first <= last <= 1000 and last - first < 2 * window for first, last in looks)
    assert len(looks) <= 994 / window + 1 + len(events)
