"""What an image encoder cannot tell of a cell: how it moves, and its finest detail."""

from dataclasses import dataclass

import numpy as np
lazy import cv2

from heart_mm.io.feature_store import Arrays
from heart_mm.io.opencv import require_opencv
from heart_mm.structures.cells import CUE_STEPS, GREY_SIDE, MOVING_SIDE

VERSION = 1  # part of the store's keys: raise it with any change to what is computed here
NEAR, FAR = 2, 6  # frames, at the usual rate
FLOOR = 0.2  # grey levels, added before a logarithm
LEAST_SIDE = 32  # that optical flow accepts


@dataclass
class MotionCues:
    """A `FrameEncoder` that gives the channels from the cues on, as `structures.cells` lists them.

    Args:
        pace: frames of this video to one at the usual rate.
    """

    grid: tuple[int, int]
    pace: float
    max_side = 640

    @property
    def fingerprint(self) -> str:
        return repr(('motion cues', VERSION, self.grid, self.context))

    @property
    def context(self) -> tuple[int, ...]:
        near, far = (max(1, round(self.pace * gap)) for gap in (NEAR, FAR))
        return 0, near, -near, far, -far

    def __call__(self, frames: np.ndarray) -> Arrays:
        require_opencv()
        return {'cells': np.stack([self._cells(*map(self._grey, own)) for own in frames])}

    def _grey(self, frame: np.ndarray) -> np.ndarray:
        size = [GREY_SIDE * side for side in self.grid[::-1]]
        return cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), size, None, 0, 0, cv2.INTER_AREA)

    def _cells(self, grey: np.ndarray, *others: np.ndarray) -> np.ndarray:
        sharp = _blurred(grey, 0.8)
        flows, cameras, changes = zip(*(_motion(grey, sharp, x) for x in others), strict=True)
        # What differs from the frames on both sides is where it is now, and not where it was.
        near, far = np.minimum(*changes[:2]), np.minimum(*changes[2:])
        soft = _blurred(grey, 2)
        softer = cv2.resize(_blurred(_shrunk(grey, 4), 1.25), grey.shape[::-1])
        details = near, far, cv2.absdiff(sharp, soft), cv2.absdiff(soft, softer)

        camera = np.broadcast_to((cameras[0] - cameras[1]) / 2, (*self.grid, 2))
        speeds = np.stack([_shrunk(x, MOVING_SIDE) for x in (flows[0], -flows[1])] + [camera], 3)
        fastest = [_largest(np.hypot(x[..., 0], x[..., 1]), MOVING_SIDE) for x in flows[:2]]
        levels = [pool(x, GREY_SIDE) for x in details for pool in (_shrunk, _largest)]
        y, x = np.meshgrid(*((2 * np.arange(n) + 1) / n - 1 for n in self.grid), indexing='ij')
        cues = np.dstack(
            [
                np.arcsinh(np.dstack([speeds.reshape(*self.grid, -1), *fastest])),
                np.log(np.dstack(levels) + FLOOR),
                np.abs(x),
                y,
            ]
        )
        moving = 32 * np.log1p(_shrunk(far, GREY_SIDE // MOVING_SIDE))
        parts = 128 + CUE_STEPS * cues, _by_cell(grey, GREY_SIDE), _by_cell(moving, MOVING_SIDE)
        return np.dstack([part.clip(0, 255).astype(np.uint8) for part in parts])


def _motion(
    grey: np.ndarray, sharp: np.ndarray, other: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A coarse flow less the camera's shift, that shift, and the change that is left after it."""
    height, width = grey.shape
    margins = 0, max(0, LEAST_SIDE - height), 0, max(0, LEAST_SIDE - width)
    padded = (cv2.copyMakeBorder(x, *margins, cv2.BORDER_REPLICATE) for x in (grey, other))
    method = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow = method.calc(*padded, None)[:height, :width]  # type: ignore[call-overload]
    flow = _shrunk(flow, GREY_SIDE // MOVING_SIDE)
    camera = np.median(flow[::2, ::2], axis=(0, 1))
    steadied = cv2.warpAffine(
        _blurred(other, 0.8),
        np.c_[np.eye(2), -camera],
        (width, height),
        borderMode=cv2.BORDER_REPLICATE,
    )
    return flow - camera, camera, cv2.absdiff(sharp, steadied)


def _blurred(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture.astype(np.float32), (0, 0), sigma)


def _shrunk(picture: np.ndarray, times: int) -> np.ndarray:
    size = picture.shape[1] // times, picture.shape[0] // times
    return cv2.resize(picture.astype(np.float32, copy=False), size, None, 0, 0, cv2.INTER_AREA)


def _largest(picture: np.ndarray, side: int) -> np.ndarray:
    rows = picture.reshape(-1, side, picture.shape[1]).max(axis=1)
    return rows.reshape(len(rows), -1, side).max(axis=2)


def _by_cell(picture: np.ndarray, side: int) -> np.ndarray:
    rows, columns = picture.shape[0] // side, picture.shape[1] // side
    return picture.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows, columns, -1)
