"""Whether a record fits its video. Loading and `check-data` apply the same rules."""

import numpy as np

from heart_mm.errors import InputError, VideoError
from heart_mm.structures import Record, Span, Tube

# Annotation tools and decoders can disagree about the last frame or two of a video.
FRAME_COUNT_SLACK = 2


def segment_within(record: Record, frame_count: int, span: Span | None = None) -> Span:
    """The frames to search. `span` is a true one, which the video must hold too."""
    end = frame_count - 1
    first, last = record.segment or (0, end)
    starts, stops = span or (first, last)
    if max(first, starts) > end or max(last, stops) > end + FRAME_COUNT_SLACK:
        raise VideoError(
            f'{record.video}: ends at frame {end}, but the record goes on to frame '
            f'{max(last, stops)}. Correct the record, or replace the video.'
        )
    return first, min(last, end)


def require_boxes_fit(record: Record, tube: Tube, shape: tuple[int, int]) -> None:
    """Real boxes do cross the picture's edge. These are in another unit, or for another video."""
    height, width = shape
    given = tube.boxes[~np.isnan(tube.boxes[:, 0])]
    if len(given) and ((given[:, :2] >= (width, height)).any(axis=1).all() or given.max() <= 1):
        raise InputError(
            f'{record.origin}: the boxes do not fit the {width} x {height} picture. '
            'Give them in pixels of this video.'
        )
