"""All that a search needs of a video: some boxes on key frames, their looks, and their paths.

Shapes: T key frames, K candidates on each, D channels of the detector's shared space.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from heart_mm.models.tracking.motion import flow_input, propagate
from heart_mm.structures import Span

VERSION = 2  # part of the store's keys: raise it with any change to what is computed here

CLASS_WEIGHT = 'class_head.dense0.weight'  # of the layer that makes the embeddings
CODED_CHANNELS = 224  # on the other principal axes, a frame's candidates differ little
BOX_UNITS = 2**16 - 1
PATH_UNITS = 512  # in a side of the frame: half a pixel of what optical flow sees

type Detect = Callable[[np.ndarray], Detections]  # from (T, H, W, 3) uint8


class Detections(NamedTuple):
    """A query's logit is (embedding . query + shift) x scale."""

    boxes: np.ndarray  # (T, K, 4) normalised corners
    embeddings: np.ndarray  # (T, K, D) at unit length, on the `principal_axes`
    shift: np.ndarray  # (T, K)
    scale: np.ndarray
    action: np.ndarray  # a learnt logit of being in the span


class Candidates(NamedTuple):
    """`Detections` and their motion, in about 300 bytes each."""

    boxes: np.ndarray  # (T, K, 4) uint16
    mean: np.ndarray  # (T, D) float16, of a frame's embeddings
    codes: np.ndarray  # (T, K, CODED_CHANNELS) int8: how each differs from that
    scalars: np.ndarray  # (T, K, 4) a code's unit, the shift, the scale and the action
    ahead: np.ndarray  # (T, K, 2, frames) int8: a box's steps up to the next key frame, then 0
    behind: np.ndarray  # the same to the key frame before

    @property
    def corners(self) -> np.ndarray:
        return self.boxes / np.float32(BOX_UNITS)

    @property
    def action(self) -> np.ndarray:
        return self.scalars[..., 3]

    def logits(self, queries: np.ndarray) -> np.ndarray:
        """(T, K, L) for (L, D) queries on the `principal_axes`."""
        codes = self.codes.reshape(-1, self.codes.shape[2]).astype(np.float32)
        own = (codes @ queries[:, :CODED_CHANNELS].T).reshape(*self.codes.shape[:2], -1)
        unit, shift, scale = (self.scalars[..., i, None] for i in range(3))
        return (own * unit + (self.mean.astype(np.float32) @ queries.T)[:, None] + shift) * scale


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
    mean = found.embeddings.mean(axis=1).astype(np.float16)
    own = (found.embeddings - mean[:, None])[..., :CODED_CHANNELS]
    unit = np.abs(own).max(axis=2).clip(min=1e-6) / 127

    def path(boxes: np.ndarray, frames: list[np.ndarray]) -> np.ndarray:
        held = np.arange(length + 1).clip(max=len(frames) - 1)
        steps = np.diff((PATH_UNITS * propagate(boxes, frames)[:, held].mT).round())
        return steps.clip(-128, 127).astype(np.int8)

    around = list(zip(found.boxes, places, places[1:], places[2:], strict=False))
    ahead = [path(boxes, greys[key : after + 1]) for boxes, _, key, after in around]
    behind = [path(boxes, greys[before : key + 1][::-1]) for boxes, before, key, _ in around]
    return Candidates(
        (found.boxes * BOX_UNITS).round().astype(np.uint16),
        mean,
        (own / unit[..., None]).round().astype(np.int8),
        np.stack([unit, found.shift, found.scale, found.action], axis=2),
        np.stack(ahead),
        np.stack(behind),
    )


def principal_axes(weight: np.ndarray) -> np.ndarray:
    """(D, D): a rotation that puts first the axes which a layer with this weight stretches most."""
    return _principal_axes(weight.astype(float).tobytes(), len(weight))


@lru_cache(maxsize=2)
def _principal_axes(content: bytes, rows: int) -> np.ndarray:
    weight = np.frombuffer(content).reshape(rows, -1)
    axes = np.linalg.eigh(weight @ weight.T).eigenvectors[:, ::-1]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), range(rows)])  # the same on every machine
    return (axes * signs).astype(np.float32)


def whole_shift(steps: np.ndarray) -> np.ndarray:
    """(..., 2) from a candidate's (..., 2, frames) steps."""
    flat = steps.reshape(-1, steps.shape[-1]).astype(np.float32)  # `sum` is slow on a short axis
    return (flat @ np.full(flat.shape[1], 1 / PATH_UNITS, np.float32)).reshape(steps.shape[:-1])


def whole_path(steps: np.ndarray) -> np.ndarray:
    """(..., frames + 1, 2), as `propagate` gives it."""
    return np.cumulative_sum(steps, axis=-1, include_initial=True).mT / PATH_UNITS


def joined(parts: Sequence[Candidates], kept: slice = slice(None)) -> Candidates:
    """Those key frames of them all."""
    arrays = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    return Candidates(*(x[kept] for x in arrays))


def longest_gap(grid: np.ndarray) -> int:
    """Between evenly spaced frames."""
    return max(1, -int((grid[0] - grid[-1]) // max(1, len(grid) - 1)))
