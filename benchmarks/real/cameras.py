"""Harsher cameras, simulated on real frames. Every box stays where it was."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy import cv2


class Camera(NamedTuple):
    look: Callable[[np.ndarray, np.random.Generator], np.ndarray]  # on (H, W, 3) from 0 to 255
    crf: int  # of its H.264

    def __call__(self, frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.look(frame.astype(np.float32), rng).clip(0, 255).astype(np.uint8)


def _noise(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal(frame.shape, np.float32)


def _grey(frame: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def _poor(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A third of the resolution, washed out and noisy."""
    small = cv2.resize(frame, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
    small = 0.3 * small + 0.3 * _grey(small)[..., None] + 50 + 12 * _noise(small, rng)
    return cv2.resize(small, frame.shape[1::-1])


def _night(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Little light, turned up with its shot noise, in an intensifier's green."""
    light = 0.4 * 255 * (_grey(frame) / 255) ** 2
    light += np.sqrt(2 * light + 16) * _noise(light, rng)
    return light[..., None] * np.array([0.5, 1.6, 0.6], np.float32)


def _negative(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Grey, soft and inverted, with a stripe on each column as an infrared sensor has."""
    grey = cv2.GaussianBlur(255 - _grey(frame), (0, 0), 1.5)
    grey += 6 * _noise(grey[:1], np.random.default_rng(0)) + 3 * _noise(grey, rng)
    return grey[..., None].repeat(3, axis=2)


CAMERAS = frozendict(
    poor=Camera(_poor, 34), night=Camera(_night, 30), negative=Camera(_negative, 28)
)
