import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heart_mm.search.windows import search_in_windows
from heart_mm.structures import Tube


def seer(events, looks):
    """Finds the part of each sentence's event that it is shown, and else a weak whole window."""

    def look(frames, sentences):
        looks.append(frames)
        tubes = []
        for first, last in (events[i] for i in sentences):
            seen = max(first, frames[0]), min(last, frames[1])
            span, score = (seen, 0.9) if seen[0] <= seen[1] else (frames, 0.1)
            ids = np.unique(span)
            tubes.append(Tube(span, ids, ids[:, None] + np.array([0.0, 0, 5, 5]), score))
        return tubes

    return look


spans = st.lists(st.integers(7, 1000), min_size=2, max_size=2).map(lambda x: tuple(sorted(x)))


@given(st.lists(spans, min_size=1, max_size=3), st.integers(2, 600))
def test_an_event_of_any_length_and_place_is_found_whole(events, window):
    looks = []
    tubes = search_in_windows(seer(events, looks), (7, 1000), window, len(events))
    assert [tube.span for tube in tubes] == events
    for tube, (first, last) in zip(tubes, events, strict=True):
        frames = np.arange(first, last + 1)
        assert tube.boxes_at(frames)[:, 0] == pytest.approx(frames)
        assert tube.score == pytest.approx(0.9)
    assert all(7 <= first <= last <= 1000 and last - first < 2 * window for first, last in looks)
    assert len(looks) <= 994 / window + 1 + len(events)
