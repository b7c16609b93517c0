"""Changes to a clip's place and pace that its tube can follow exactly."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from heart_mm.structures.targets import TubeTargets


class ScaleJitter(NamedTuple):
    """A clip resized, and laid on a picture of its old size. Each pair is x, y in pixels."""

    picture: tuple[int, int]
    size: tuple[int, int]
    corner: tuple[int, int]

    @classmethod
    def draw(cls, clip: Tensor, zoom: float, shift: float, keep: list[float]) -> Self:
        """Zoom in or out by up to `zoom` times, and move up to `shift` of a side past the edges.

        `keep` is the normalised x1, y1, x2, y2 of a part that must stay in the picture.
        """
        picture = clip.shape[3], clip.shape[2]
        longest = max(keep[2] - keep[0], keep[3] - keep[1], 1e-6)
        scale = min(zoom ** uniform(-1, 1), 1 / longest)
        sizes, corners = [], []
        for side, low, high in zip(picture, keep[:2], keep[2:], strict=True):
            size = max(1, math.floor(side * scale))
            first = max(min(0, side - size) - shift * side, -low * size)
            last = min(max(0, side - size) + shift * side, side - high * size)
            sizes.append(size)
            corners.append(round(uniform(first, last)))
        return cls(picture, (sizes[0], sizes[1]), (corners[0], corners[1]))

    def frames(self, clip: Tensor) -> Tensor:
        (width, height), (left, top) = self.size, self.corner
        resized = nn.functional.interpolate(clip.float(), (height, width), mode='bilinear')
        margins = left, self.picture[0] - width - left, top, self.picture[1] - height - top
        return nn.functional.pad(resized, margins).to(clip.dtype)  # a negative margin cuts

    def box_map(self) -> list[list[float]]:
        """The gain and the offset that take cx, cy, w, h into the new picture."""
        gain = [size / side for size, side in zip(self.size, self.picture, strict=True)]
        offset = [at / side for at, side in zip(self.corner, self.picture, strict=True)]
        return [[*gain, *gain], [*offset, 0.0, 0.0]]


class Warp(NamedTuple):
    """One clip's change of pace and place."""

    times: Tensor  # (T,) the old position of each frame
    reframing: ScaleJitter

    def __call__(self, clip: Tensor) -> Tensor:
        return self.reframing.frames(clip[self.times])


def draw_reframings(
    clips: Sequence[Tensor],
    tubes: TubeTargets,
    limits: Sequence[tuple[float, float]],
) -> tuple[list[ScaleJitter], Tensor, Tensor]:
    """One for each clip, within its zoom and shift, and the (B, 1, 4) gain and offset of boxes."""
    draws = zip(clips, limits, tubes.hulls().nan_to_num(0.5).tolist(), strict=True)
    views = [ScaleJitter.draw(clip, *limit, hull) for clip, limit, hull in draws]
    maps = torch.tensor([view.box_map() for view in views]).to(tubes.boxes, non_blocking=True)
    return views, maps[:, :1], maps[:, 1:]


def draw_pace(length: int, span: tuple[int, int], pace: float) -> tuple[list[int], tuple[int, int]]:
    """The frames of a clip of the same length whose span is up to `pace` times longer or shorter.

    The span also moves. Frames are skipped or repeated, in order. The new span comes second.
    """
    first, last = span
    counts = first, last - first + 1, length - 1 - last  # before, inside, after
    if counts[1] == length:
        return list(range(length)), span
    weights = [count * pace ** uniform(-1, 1) for count in (counts[0], counts[2])]
    inside = round(counts[1] * pace ** uniform(-1, 1))
    inside = min(max(inside, min(2, counts[1])), length - 1)
    before = round((length - inside) * weights[0] / sum(weights))
    parts = zip(
        (0, first, last + 1), counts, (before, inside, length - inside - before), strict=True
    )
    frames = [
        start + (2 * k + 1) * old // (2 * new) for start, old, new in parts for k in range(new)
    ]
    return frames, (before, before + inside - 1)


def uniform(low: float, high: float) -> float:
    """From torch's generator, which the loop seeds for each batch."""
    return low + (high - low) * torch.rand(()).item()
