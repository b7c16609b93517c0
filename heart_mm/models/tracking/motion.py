"""Propagating boxes from frame to frame on optical flow, at a small part of a detector's cost."""

from itertools import pairwise

import numpy as np
lazy import cv2

from heart_mm.structures import Span, Tube

FLOW_SIDE = 256  # the short side that flow is measured at
FLOW_STEP = 4  # its pixels to one stored vector; the method resolves no finer
MIN_SIDE = 32  # that the method accepts
# Where a box's motion is read: its middle, in shares of its size, as the rim is background.
PROBES = np.stack(np.meshgrid(*[np.linspace(-0.25, 0.25, 5)] * 2), axis=2).reshape(-1, 2)


def flow_input(frame: np.ndarray) -> np.ndarray:
    """An (H, W, 3) uint8 frame, small and grey."""
    size = np.array(frame.shape[1::-1])
    size = np.maximum(np.round(size * min(1.0, FLOW_SIDE / size.min())).astype(int), MIN_SIDE)
    return cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)


def propagate(boxes: np.ndarray, greys: list[np.ndarray]) -> np.ndarray:
    """(K, len(greys), 2): how far the first frame's (K, 4) boxes have moved by each frame.

    Both are in normalised coordinates.
    """
    method = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    size = np.array(greys[0].shape[::-1])
    grid, (low, high) = size // FLOW_STEP, (boxes[:, None, :2], boxes[:, None, 2:])
    probes, path = (low + high) / 2 + PROBES * (high - low), [np.zeros((len(boxes), 2))]
    for source, goal in pairwise(greys):
        flow = method.calc(source, goal, None)  # type: ignore[call-overload]
        coarse = cv2.resize(flow, grid, interpolation=cv2.INTER_AREA)
        x, y = np.moveaxis(
            ((probes + path[-1][:, None]) * grid).astype(int).clip(0, grid - 1), 2, 0
        )
        path.append(path[-1] + np.median(coarse[y, x], axis=1) / size)
    return np.stack(path, axis=1)


def interpolate(tube: Tube, ahead: np.ndarray, behind: np.ndarray, segment: Span) -> Tube:
    """From a tube with boxes on key frames of `segment` to one with a box on each of its frames.

    A box moves along its path from the key frame on each side and is bent to meet the other; the
    two blend. The span reaches half-way to the key frames outside it, or to the segment's end,
    while its box is in the picture.

    Args:
        ahead, behind: (T, frames, 2) each key frame's box's path, as `propagate` gives it.
    """
    keys, boxes, (first, last) = tube.frames, tube.boxes, tube.frames.searchsorted(tube.span)
    start = (keys[first - 1] + keys[first]) // 2 + 1 if first else segment[0]
    end = (keys[last] + keys[last + 1]) // 2 if last + 1 < len(keys) else segment[1]
    frames = np.arange(start, end + 1)
    following = keys.searchsorted(frames, 'right')
    left, right = ((following + side).clip(first, last) for side in (-1, 0))
    since, until = frames - keys[left], keys[right] - frames
    gap = since + until
    along = np.where(gap > 0, since / np.maximum(gap, 1), since < 0)[:, None]
    ahead, behind, change = np.tile(ahead, 2), np.tile(behind, 2), boxes[right] - boxes[left]
    forward = boxes[left] + ahead[left, np.maximum(since, 0)] + along * (change - ahead[left, gap])
    back = boxes[right] + behind[right, np.maximum(until, 0)]
    back = back - (1 - along) * (change + behind[right, gap])
    track = (forward + along * (back - forward)).clip(0, 1)

    seen = np.flatnonzero((track[:, 2:] > track[:, :2]).all(axis=1) | tube.covers(frames))
    kept = slice(seen[0], seen[-1] + 1)
    return Tube(
        (int(frames[seen[0]]), int(frames[seen[-1]])), frames[kept], track[kept], tube.score
    )
