"""Carrying boxes from frame to frame on optical flow, at a small part of the detector's cost."""

from itertools import pairwise

import cv2
import numpy as np

from heart_mm.structures import Tube

FLOW_SIDE = 256  # the short side that flow is measured at
FLOW_STEP = 4  # its pixels to one stored vector; the method resolves no finer
MIN_SIDE = 32  # that the method accepts
# Where a box's motion is read: its middle, in shares of its size, as the rim is background.
PROBES = np.stack(np.meshgrid(*[np.linspace(-0.25, 0.25, 5)] * 2), axis=2).reshape(-1, 2)


class Motion:
    """The flow both ways between the neighbours of (T, H, W, 3) uint8 frames.

    Boxes here are normalised corners.
    """

    def __init__(self, frames: np.ndarray) -> None:
        height, width = frames.shape[1:3]
        scale = min(1.0, FLOW_SIDE / min(height, width))
        size = np.maximum(np.round(np.array([width, height]) * scale).astype(int), MIN_SIDE)
        greys = [
            cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
            for frame in frames
        ]
        method = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._grid = size // FLOW_STEP
        self._flows: dict[tuple[int, int], np.ndarray] = {}
        for pair in pairwise(range(len(frames))):
            for source, goal in (pair, pair[::-1]):
                flow = method.calc(greys[source], greys[goal], None)  # type: ignore[call-overload]
                coarse = cv2.resize(flow, self._grid, interpolation=cv2.INTER_AREA)
                self._flows[source, goal] = coarse / size.astype(np.float32)

    def propagate(self, boxes: np.ndarray, start: int, end: int) -> np.ndarray:
        """(K, 4) boxes of frame `start` on each frame up to `end`, either way: (frames, K, 4)."""
        step, trail = 1 if end > start else -1, [boxes]
        for frame in range(start, end, step):
            low, high = trail[-1][:, None, :2], trail[-1][:, None, 2:]
            probes = ((low + high) / 2 + PROBES * (high - low)) * self._grid
            x, y = np.moveaxis(probes.astype(int).clip(0, self._grid - 1), 2, 0)
            shift = np.median(self._flows[frame, frame + step][y, x], axis=1)
            trail.append(trail[-1] + np.tile(shift, 2))
        return np.stack(trail)

    def spread(self, tube: Tube, keys: np.ndarray) -> Tube:
        """From a tube on the frames `keys`, by their positions, to one on every frame.

        The span reaches half-way to the key frames outside it, while its box is in the picture.
        """
        (first, last), boxes = tube.span, tube.boxes.copy()
        for inside, outside in ((first, first - 1), (last, last + 1)):
            if 0 <= outside < len(keys):  # its own box is another object's
                boxes[outside] = self.propagate(boxes[inside, None], keys[inside], keys[outside])[
                    -1, 0
                ]
        track = self.fill(keys, boxes).clip(0, 1)

        frames, borders = np.arange(len(track)), np.r_[-1, (keys[:-1] + keys[1:]) // 2, keys[-1]]
        is_near = (frames > borders[first]) & (frames <= borders[last + 1])
        is_seen = (track[:, 2:] > track[:, :2]).all(axis=1)
        span = np.r_[frames[is_near & is_seen], keys[first], keys[last]]
        return Tube((span.min(), span.max()), frames, track, tube.score)

    def fill(self, keys: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """A box on every frame, from the (len(keys), 4) boxes of the frames `keys`.

        It is carried from the key frame on each side and bent to meet the other; the two blend.
        """
        track = np.repeat(boxes[:1], keys[-1] + 1, axis=0)
        for (start, first), (end, last) in pairwise(zip(keys, boxes, strict=True)):
            along = np.linspace(0, 1, end - start + 1)[:, None]
            forward = self.propagate(first[None], start, end)[:, 0]
            back = self.propagate(last[None], end, start)[::-1, 0]
            forward += along * (last - forward[-1])
            back += (1 - along) * (first - back[0])
            track[start : end + 1] = (1 - along) * forward + along * back
        return track
