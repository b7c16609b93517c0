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

    def __call__(self, clip: Tensor) -> Tensor:
        part = clip[:, :, self.rows, self.columns]
        return mirrored(part) if self.is_mirrored else part


@MODELS.register_module()
@dataclass
class CellView(View):
    """A crop of whole cells around the tube. It is never mirrored if the sentence names a side.

    Args:
        side: of the crop. It grows if the tube needs more.
    """

    side: int = 13
    mirror_prob: float = 0.5

    def draw(
        self, clips: Sequence[Tensor], tubes: TubeTargets, sentences: Sequence[str] = ()
    ) -> tuple[list[CellCrop], TubeTargets]:
        # The hull of the centres: a large box need not fit.
        points = replace(tubes, boxes=tubes.boxes * tubes.boxes.new_tensor([1, 1, 0, 0]))
        crops, maps = [], []
        for i, (clip, hull) in enumerate(
            zip(clips, points.hulls().nan_to_num(0.5).tolist(), strict=True)
        ):
            grid = clip.shape[3], clip.shape[2]
            parts = [self._part(grid[axis], *hull[axis::2]) for axis in (0, 1)]
            is_sided = bool(sentences) and swap_left_and_right(sentences[i]) != sentences[i]
            crops.append(
                CellCrop(parts[0], parts[1], uniform(0, 1) < self.mirror_prob and not is_sided)
            )
            gain = [n / (x.stop - x.start) for n, x in zip(grid, parts, strict=True)] * 2
            offset = [-x.start / (x.stop - x.start) for x in parts] + [0, 0]
            if crops[-1].is_mirrored:
                gain[0], offset[0] = -gain[0], 1 - offset[0]
            maps.append([gain, offset])
        gains, offsets = torch.tensor(maps).to(tubes.boxes, non_blocking=True).split(1, dim=1)
        return crops, replace(tubes, boxes=tubes.boxes * gains + offsets)

    def _part(self, cells: int, low: float, high: float) -> slice:
        first, end = max(0, int(low * cells) - 1), min(cells, int(high * cells) + 2)
        length = min(cells, max(self.side, end - first))
        start = round(uniform(end - length - 0.5, first + 0.5))
        start = min(max(start, end - length, 0), first, cells - length)
        return slice(start, start + length)
