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

    def forward(self, clips: Sequence[Tensor], gradient_stride: int | None = None) -> FrameFeatures:
        """With `gradient_stride`, only frames at its multiples train the backbone.

        The result then also has `detached` cells, through which no frame does.
        """
        by_size = defaultdict(list)
        for index, clip in enumerate(clips):
            by_size[clip.shape[2:]].append(index)
        stride = gradient_stride if torch.is_grad_enabled() else None

        grids: dict[int, Tensor] = {}  # for each clip, (T, D, h, w)
        detached: dict[int, Tensor] = {}
        for members in by_size.values():
            lengths = [len(clips[i]) for i in members]
            maps = self._feature_maps(torch.cat([clips[i] for i in members]), lengths, stride)
            grids.update(zip(members, self.projection(maps).split(lengths), strict=True))
            if stride:
                parts = self.projection(maps.detach()).split(lengths)
                detached.update(zip(members, parts, strict=True))

        frames = grid_features([grids[i] for i in range(len(clips))])
        if stride:
            frames.detached = _padded_cells([detached[i] for i in range(len(clips))], frames.layout)
        return frames

    def _feature_maps(self, frames: Tensor, lengths: list[int], stride: int | None) -> Tensor:
        times = torch.cat([torch.arange(length) for length in lengths])
        is_fast = times % (stride or 1) > 0
        if not is_fast.any():
            return self.backbone(frames)
        slow, fast = (~is_fast).nonzero()[:, 0], is_fast.nonzero()[:, 0]
        slow_maps = self.backbone(frames[slow])
        with torch.no_grad():  # nothing is kept for the backward pass, which is the saving
            fast_maps = self.backbone(frames[fast])
        return torch.cat([slow_maps, fast_maps])[torch.cat([slow, fast]).argsort()]


def grid_features(grids: Sequence[Tensor]) -> FrameFeatures:
    """One batch from each clip's (T, D, h, w) features, whatever their T, h and w."""
    device = grids[0].device
    layout = FrameLayout([len(grid) for grid in grids], device)
    sizes = [(grid.shape[2], grid.shape[3]) for grid in grids]
    places = {size: grid_positions(*size, grids[0].shape[1]) for size in set(sizes)}
    positions, centres = (
        pad_sequence(list(part), batch_first=True).to(device, non_blocking=True)
        for part in zip(*(places[size] for size in sizes), strict=True)
    )
    cell_mask = length_mask([rows * columns for rows, columns in sizes], device)
    return FrameFeatures(_padded_cells(grids, layout), cell_mask, positions, centres, layout)


def _padded_cells(grids: Sequence[Tensor], layout: FrameLayout) -> Tensor:
    cells = [grid.permute(0, 2, 3, 1).flatten(1, 2) for grid in grids]  # (T, N, D)
    most = max(part.shape[1] for part in cells)
    return layout.pad(
        torch.cat([nn.functional.pad(x, (0, 0, 0, most - x.shape[1])) for x in cells])
    )
