"""Whether a prediction's boxes can be compared with the true ones at all."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from heart_mm.errors import InputError, VideoError
from heart_mm.io.formats.tube_file import stated_shape
from heart_mm.structures import Record, Tube
lazy from heart_mm.io.video import Video

LARGEST_SHARE = 1.5  # of the picture; a model's boxes can pass its edge


def require_comparable(truth: Record, prediction: Record) -> None:
    true, found = truth.tube(), prediction.tube()
    if true is None or found is None:
        return
    if not len(found.frames) or found.frames[0] > found.span[1] or found.frames[-1] < found.span[0]:
        raise InputError(
            f'{prediction.origin}: has no boxes within its span, so it would score 0. Add "boxes", '
            "by frame numbers that count from the video's first."
        )
    if _is_in_shares(true) != _is_in_shares(found) and _extent(true) > 0 < _extent(found):
        small, large = (truth, prediction) if _is_in_shares(true) else (prediction, truth)
        raise InputError(
            f'{small.origin}: its boxes lie between 0 and 1, and those of {large.origin} are in '
            "pixels. Multiply them by the picture's width and height."
        )
    if not (truth.extra or prediction.extra):
        return
    shapes = stated_shape(truth), stated_shape(prediction)
    if shapes[0] != shapes[1]:
        # A record that states no size has its video's.
        theirs, ours = (shape or _shape_of(truth.video) for shape in shapes)
        if theirs and ours and theirs != ours:
            raise InputError(
                f'{prediction.origin}: its boxes are of a picture of width {ours[1]} and height '
                f'{ours[0]}, and those of {truth.origin} of {theirs[1]} x {theirs[0]}. '
                'Scale them to one size.'
            )
        if ours and not theirs:
            raise InputError(
                f'{truth.origin}: has no video here and no "width" and "height", to show that '
                f'its picture is the {ours[1]} x {ours[0]} of {prediction.origin}. State them.'
            )


def _extent(tube: Tube) -> float:
    return np.fmax.reduce(tube.boxes, axis=None, initial=0)


def _is_in_shares(tube: Tube) -> bool:
    return _extent(tube) <= LARGEST_SHARE


@lru_cache(maxsize=4096)
def _shape_of(video: Path) -> tuple[int, int] | None:
    with suppress(VideoError):
        return Video(video).shape
    return None
