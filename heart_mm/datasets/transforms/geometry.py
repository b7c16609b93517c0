"""The weak view: one flip, crop and size for all frames of a clip."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from heart_mm.datasets.transforms.loading import Results, sentences
from heart_mm.errors import InputError
from heart_mm.registry import TRANSFORMS
from heart_mm.text.sides import swap_left_and_right

CROP_TRIES = 50


@TRANSFORMS.register_module()
@dataclass
class RandomFlipClip:
    """Mirror the frames, the boxes and the words left and right."""

    prob: float = 0.5

    def __call__(self, results: Results) -> Results:
        if np.random.random() >= self.prob:
            return results
        for own in sentences(results):
            own['query'] = swap_left_and_right(own['query'])
            if 'boxes' in own:
                own['boxes'] = own['boxes'][:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0)
        return results | {'imgs': [cv2.flip(frame, 1) for frame in results['imgs']]}


@TRANSFORMS.register_module()
@dataclass
class RandomCropClip:
    """STCAT's crop: as if the short side were one of `short_sides`, cut sides in `side_range`.

    A crop that loses a true box altogether is drawn again.
    """

    prob: float = 0.5
    short_sides: Sequence[int] = (400, 500, 600)
    side_range: tuple[int, int] = (384, 600)

    def __call__(self, results: Results) -> Results:
        if np.random.random() >= self.prob:
            return results
        size = np.array(results['imgs'][0].shape[1::-1])  # width, height
        pixel = size.min() / np.random.choice(self.short_sides)
        shortest, longest = (np.clip(round(side * pixel), 1, size) for side in self.side_range)
        labelled = [own for own in sentences(results) if 'boxes' in own]
        boxes = np.array([own['boxes'] for own in labelled])
        for _ in range(CROP_TRIES):
            crop = np.random.randint(shortest, longest + 1)
            corner = np.random.randint(0, size - crop + 1)
            moved = ((boxes.reshape(-1, 2, 2) * size - corner) / crop).clip(0, 1)
            if not (moved[:, 1] <= moved[:, 0]).any():  # NaN, no box, compares as false
                (left, top), (right, bottom) = corner, corner + crop
                results['imgs'] = [frame[top:bottom, left:right] for frame in results['imgs']]
                for row, own in enumerate(labelled):
                    own['boxes'] = moved.reshape(boxes.shape)[row]
                break
        return results


@TRANSFORMS.register_module()
@dataclass
class ResizeClip:
    """Resize to `short_side` with the long side at most `max_side`, or to exactly `shape`.

    Of several short sides, one is drawn for each clip. Bilinear without antialiasing, as the base
    models were trained.
    """

    short_side: int | Sequence[int] | None = None
    max_side: int = 720
    shape: tuple[int, int] | None = None  # height, width

    def __post_init__(self) -> None:
        if (self.short_side is None) == (self.shape is None):
            raise InputError('ResizeClip takes either short_side or shape. Give exactly one.')

    def __call__(self, results: Results) -> Results:
        height, width = self.shape or self._scaled(*results['imgs'][0].shape[:2])
        return results | {'imgs': [cv2.resize(frame, (width, height)) for frame in results['imgs']]}

    def _scaled(self, height: int, width: int) -> tuple[int, int]:
        assert self.short_side is not None
        short, long = sorted((height, width))
        side = self.short_side
        if not isinstance(side, int):
            side = int(np.random.choice(side))
        if side * long > self.max_side * short:
            side = max(1, round(self.max_side * short / long))
        return side * height // short, side * width // short
