"""The strong view: the weak view's frames with other colours and blur."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from heart_mm.datasets.transforms.loading import Results, sentences
from heart_mm.registry import TRANSFORMS
from heart_mm.text.colours import names_a_colour

LUMA = np.array([0.299, 0.587, 0.114])
TO_GREY = np.tile(LUMA, (3, 1))
GREY_AXIS = np.full(3, 1 / math.sqrt(3))


@TRANSFORMS.register_module()
@dataclass
class StrongView:
    """Colour jitter, greyscale and Gaussian blur, with one draw for all frames of the clip.

    Every colour change is affine, so together they cost one pass over the pixels.

    Args:
        brightness, contrast, saturation: each factor is drawn from 1 - value to 1 + value.
        hue: the largest turn of the colour wheel, as a share of a full turn.
        blur_sigma: the range of the blur's standard deviation, in pixels.
        keep_named_colours: leave out hue and greyscale when the sentence names a colour, which
            they would make false.
    """

    jitter_prob: float = 0.8
    brightness: float = 0.4
    contrast: float = 0.4
    saturation: float = 0.4
    hue: float = 0.1
    grey_prob: float = 0.2
    blur_prob: float = 0.5
    blur_sigma: tuple[float, float] = (0.1, 2.0)
    keep_named_colours: bool = True

    def __call__(self, results: Results) -> Results:
        clip = np.ascontiguousarray(results['imgs'])
        stacked = clip.reshape(-1, *clip.shape[2:])  # one tall picture
        is_named = any(names_a_colour(own['query']) for own in sentences(results))
        may_recolour = not (self.keep_named_colours and is_named)
        strong = cv2.transform(stacked, self._draw_colour_map(stacked, may_recolour)).reshape(
            clip.shape
        )
        if np.random.random() < self.blur_prob:
            sigma = np.random.uniform(*self.blur_sigma)
            strong = np.stack([cv2.GaussianBlur(frame, (0, 0), sigma) for frame in strong])
        return results | {'imgs': clip, 'strong_imgs': strong}

    def _draw_colour_map(self, picture: np.ndarray, may_recolour: bool) -> np.ndarray:
        """(3, 4): a matrix and an offset."""
        matrix, offset = np.eye(3), 0.0
        if np.random.random() < self.jitter_prob:
            spread = np.array([self.brightness, self.contrast, self.saturation])
            brightness, contrast, saturation = np.random.uniform(1 - spread, 1 + spread).clip(0)
            angle = 2 * math.pi * np.random.uniform(-self.hue, self.hue) * may_recolour
            turn = Rotation.from_rotvec(angle * GREY_AXIS).as_matrix()
            matrix = (
                brightness * contrast * turn @ (saturation * matrix + (1 - saturation) * TO_GREY)
            )
            offset = brightness * (1 - contrast) * float(LUMA @ cv2.mean(picture)[:3])
        if np.random.random() < self.grey_prob and may_recolour:
            matrix = TO_GREY @ matrix
        return np.column_stack([matrix, np.full(3, offset)])
