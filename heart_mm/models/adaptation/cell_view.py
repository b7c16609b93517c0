"""The student's view of stored cells, which cannot be resized as pixels can."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from heart_mm.models.adaptation.student_view import View
from heart_mm.models.adaptation.warps import uniform
from heart_mm.registry import MODELS
from heart_mm.structures.cells import mirrored
from heart_mm.structures.targets import TubeTargets
from heart_mm.text.sides import swap_left_and_right


class CellCrop(NamedTuple):
    columns: slice
    rows: slice
    is_mirrored: bool
    beside: Tensor | None = None  # another clip's cells, to stand on its right before mirroring

    @property
    def width(self) -> int:
        own = self.columns.stop - self.columns.start
        return own + (0 if self.beside is None else self.beside.shape[3])

    def __call__(self, clip: Tensor) -> Tensor:
        part = clip[:, :, self.rows, self.columns]
        if self.beside is not None:
            cells = [x.permute(0, 2, 3, 1) for x in (part, self.beside)]
            part = torch.cat(cells, dim=2).permute(0, 3, 1, 2)
        return mirrored(part) if self.is_mirrored else part

    def box_map(self, clip: Tensor) -> list[list[float]]:
        """The gain and the offset that take cx, cy, w, h into the view."""
        width, height = self.width, self.rows.stop - self.rows.start
        gain = [clip.shape[3] / width, clip.shape[2] / height] * 2
        offset = [-self.columns.start / width, -self.rows.start / height, 0, 0]
        if self.is_mirrored:
            gain[0], offset[0] = -gain[0], 1 - offset[0]
        return [gain, offset]


@MODELS.register_module()
@dataclass
class CellView(View):
    """A crop of whole cells around the tube. If the sentence names a side, that is all.

    Args:
        side: of the crop. It grows if the tube needs more.
        join_prob: of putting another sentence's object beside it, which it must then pass over.
    """

    side: int = 13
    mirror_prob: float = 0.5
    join_prob: float = 0.0

    def draw(
        self, clips: Sequence[Tensor], tubes: TubeTargets, sentences: Sequence[str] = ()
    ) -> tuple[list[CellCrop], TubeTargets]:
        # The hull of the centres: a large box need not fit.
        points = replace(tubes, boxes=tubes.boxes * tubes.boxes.new_tensor([1, 1, 0, 0]))
        hulls = points.hulls().nan_to_num(0.5).tolist()
        plain = [
            CellCrop(self._part(x.shape[3], *hull[::2]), self._part(x.shape[2], *hull[1::2]), False)
            for x, hull in zip(clips, hulls, strict=True)
        ]
        crops = []
        for i, crop in enumerate(plain):
            if not sentences or swap_left_and_right(sentences[i]) == sentences[i]:
                crop = crop._replace(is_mirrored=uniform(0, 1) < self.mirror_prob)
                others = [j for j, other in enumerate(sentences) if other != sentences[i]]
                if others and uniform(0, 1) < self.join_prob:
                    j = others[int(torch.randint(len(others), ()))]
                    beside = _fitted(plain[j](clips[j]), like=plain[i](clips[i]))
                    crop = crop._replace(beside=beside)
            crops.append(crop)
        maps = torch.tensor([crop.box_map(x) for crop, x in zip(crops, clips, strict=True)])
        gains, offsets = maps.to(tubes.boxes, non_blocking=True).split(1, dim=1)
        return crops, replace(tubes, boxes=tubes.boxes * gains + offsets)

    def _part(self, cells: int, low: float, high: float) -> slice:
        first, end = max(0, int(low * cells) - 1), min(cells, int(high * cells) + 2)
        length = min(cells, max(self.side, end - first))
        start = round(uniform(end - length - 0.5, first + 0.5))
        start = min(max(start, end - length, 0), first, cells - length)
        return slice(start, start + length)


def _fitted(clip: Tensor, like: Tensor) -> Tensor:
    """With as many frames and rows, by cutting or by repeating its last."""
    times, rows = (torch.arange(like.shape[i]).clamp(max=clip.shape[i] - 1) for i in (0, 2))
    return clip.permute(0, 2, 3, 1)[times[:, None], rows].permute(0, 3, 1, 2)
