"""All that a search needs of a video: some boxes on key frames, their looks, and their paths.

Shapes: T key frames, K candidates on each, D channels of the detector's shared space.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from heart_mm.models.tracking.motion import flow_input, propagate
from heart_mm.structures import Span

VERSION = 1  # part of the store's keys: raise it with any change to what is computed here

PATH_UNITS = 512  # in a side of the frame: half a pixel of what optical flow sees

type Detect = Callable[[np.ndarray], Detections]  # from (T, H, W, 3) uint8


class Detections(NamedTuple):
    """A query's logit is (embedding . query + shift) x scale."""

    boxes: np.ndarray  # (T, K, 4) normalised corners
    embeddings: np.ndarray  # (T, K, D) at unit length
    shift: np.ndarray  # (T, K)
    scale: np.ndarray
    action: np.ndarray  # a learnt logit of being in the span


class Candidates(NamedTuple):
    """`Detections` and their motion, in 16 kB for a frame of 48."""

    boxes: np.ndarray
    codes: np.ndarray  # (T, K, D / 2) four bits for each channel of the embedding
    scalars: np.ndarray  # (T, K, 3) the gain and the bias of a logit, and the action's
    ahead: np.ndarray  # (T, K, 2, frames) int8: a box's steps up to the next key frame, then 0
    behind: np.ndarray  # the same to the key frame before

    def logits(self, queries: np.ndarray) -> np.ndarray:
        """(T, K, L) for (L, D) queries."""
        codes, (low, high) = self.codes.reshape(-1, self.codes.shape[2]), _halves(queries)
        products = (codes & 15).astype(np.float32) @ low.T + (codes >> 4).astype(
            np.float32
        ) @ high.T
        products = (products - 7.5 * queries.sum(axis=1)).reshape(*self.codes.shape[:2], -1)
        return products * self.scalars[..., :1] + self.scalars[..., 1:2]


class EncodedClip(NamedTuple):
    segment: Span
    shape: tuple[int, int]  # the height and width that tubes are measured in
    keys: np.ndarray  # (T,) the key frames in it
    candidates: Candidates


def find_candidates(
    pictures: Iterable[np.ndarray], stops: Sequence[int], length: int, detect: Detect
) -> Candidates:
    """From every picture between the first and the last of `stops`.

    The stops in between are the key frames. The outer two, which may repeat those, only end paths.
    All paths are padded to `length` steps.
    """
    places = [stop - stops[0] for stop in stops]
    greys, keys = [], []
    for place, picture in enumerate(pictures):
        greys.append(flow_input(picture))
        keys += [picture] * (place in places[1:-1])
    found = detect(np.stack(keys))
    step = np.abs(found.embeddings).max(axis=2).clip(min=1e-6) / 7.5
    low, high = _halves((found.embeddings / step[..., None] + 8).astype(np.uint8))
    scalars = np.stack([step * found.scale, found.shift * found.scale, found.action], axis=2)

    def path(boxes: np.ndarray, frames: list[np.ndarray]) -> np.ndarray:
        held = np.arange(length + 1).clip(max=len(frames) - 1)
        steps = np.diff((PATH_UNITS * propagate(boxes, frames)[:, held].mT).round())
        return steps.clip(-128, 127).astype(np.int8)

    around = list(zip(found.boxes, places, places[1:], places[2:], strict=False))
    ahead = [path(boxes, greys[key : after + 1]) for boxes, _, key, after in around]
    behind = [path(boxes, greys[before : key + 1][::-1]) for boxes, before, key, _ in around]
    return Candidates(found.boxes, low | high << 4, scalars, np.stack(ahead), np.stack(behind))


def whole_shift(steps: np.ndarray) -> np.ndarray:
    """(..., 2) from a candidate's (..., 2, frames) steps."""
    flat = steps.reshape(-1, steps.shape[-1]).astype(np.float32)  # `sum` is slow on a short axis
    return (flat @ np.full(flat.shape[1], 1 / PATH_UNITS, np.float32)).reshape(steps.shape[:-1])


def whole_path(steps: np.ndarray) -> np.ndarray:
    """(..., frames + 1, 2), as `propagate` gives it."""
    return np.cumulative_sum(steps, axis=-1, include_initial=True).mT / PATH_UNITS


def _halves(channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    half = channels.shape[-1] // 2
    return channels[..., :half], channels[..., half:]


def joined(parts: Sequence[Candidates], kept: slice = slice(None)) -> Candidates:
    """Those key frames of them all."""
    arrays = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    return Candidates(*(x[kept] for x in arrays))


def longest_gap(grid: np.ndarray) -> int:
    """Between evenly spaced frames."""
    return max(1, -int((grid[0] - grid[-1]) // max(1, len(grid) - 1)))
