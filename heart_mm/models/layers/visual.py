from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from heart_mm.models.features import FrameFeatures
from heart_mm.models.layers.positions import grid_positions
from heart_mm.registry import MODELS
from heart_mm.structures.frames import FrameLayout, length_mask


class VisualEncoder(nn.Module):
    """A backbone and a projection to `width` channels, for clips of any lengths and sizes.

    The backbone runs once for each frame size and never sees padding, so a clip's features do not
    depend on its batch.
    """

    def __init__(self, backbone: dict[str, Any], width: int) -> None:
        super().__init__()
        self.backbone = MODELS.build(backbone)
        self.projection = nn.Conv2d(self.backbone.out_channels, width, kernel_size=1)

    def forward(self, clips: Sequence[Tensor]) -> FrameFeatures:
        by_size = defaultdict(list)
        for index, clip in enumerate(clips):
            by_size[clip.shape[2:]].append(index)

        cells, codes, centres = {}, {}, {}
        for members in by_size.values():
            grid = self.projection(self.backbone(torch.cat([clips[i] for i in members])))
            _, width, rows, columns = grid.shape
            places = grid_positions(rows, columns, width)
            parts = grid.permute(0, 2, 3, 1).flatten(1, 2).split([len(clips[i]) for i in members])
            for index, part in zip(members, parts, strict=True):
                cells[index] = part  # (T, N, D)
                codes[index], centres[index] = places

        order, device = range(len(clips)), clips[0].device
        counts = [cells[i].shape[1] for i in order]
        layout = FrameLayout([len(clip) for clip in clips], device)
        packed = [nn.functional.pad(cells[i], (0, 0, 0, max(counts) - counts[i])) for i in order]
        positions, cell_centres = (
            pad_sequence([part[i] for i in order], batch_first=True).to(device, non_blocking=True)
            for part in (codes, centres)
        )
        cell_mask = length_mask(counts, device)
        return FrameFeatures(
            layout.pad(torch.cat(packed)), cell_mask, positions, cell_centres, layout
        )
