"""From a clip's heat maps to one smooth track."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d, pad

from heart_mm.models.tracking.linking import best_path

PEAKS = 5  # on each frame
JUMP_COST = 2.0
SMOOTHING = 1.5  # key frames, over which a box's size is averaged


class Peaks(NamedTuple):
    cells: Tensor  # (T, K, 9) around each
    heat: Tensor  # (T, K, 9) of those


def peaks_of(heat: Tensor) -> Peaks:
    """The highest local peaks of (T, h, w) probabilities."""
    _, rows, columns = heat.shape
    tops = (heat * (heat == max_pool2d(heat, 3, 1, 1))).flatten(1).topk(min(PEAKS, rows * columns))
    numbers = torch.arange(rows * columns, device=heat.device).view(rows, columns)
    around = pad(numbers, (1, 1, 1, 1), value=-1).unfold(0, 3, 1).unfold(1, 3, 1).reshape(-1, 9)
    cells = around[tops.indices]
    own = heat.flatten(1).gather(1, cells.clamp(min=0).flatten(1)).view_as(cells)
    return Peaks(cells.clamp(min=0), own * (cells >= 0) * (tops.values > 0)[..., None] + 1e-12)


def linked(peaks: Peaks, boxes: Tensor, grid: Tensor) -> tuple[Tensor, Tensor]:
    """The best track's (T, 4) boxes and (T,) heat, from the peaks' cells' (T, K, 9, 4) boxes."""
    mass = peaks.heat.sum(dim=2)
    boxes = (boxes * peaks.heat[..., None]).sum(dim=2) / mass[..., None]
    before, after = (x * grid.repeat(2) for x in (boxes[:-1, :, None], boxes[1:, None]))
    jumps = (before - after)[..., :2].norm(dim=3) / (1 + (before + after)[..., 2:].mean(dim=3) / 4)
    terms = (mass + 1e-4).log(), -JUMP_COST * jumps.square().log1p()
    path = best_path(*(x.numpy(force=True)[None] for x in terms))[0]
    chosen = torch.arange(len(path)), torch.from_numpy(path)
    return boxes[chosen], mass[chosen]


def steadied(boxes: Tensor, weights: Tensor) -> Tensor:
    """(T, 4) boxes whose sizes are weighted means of their neighbours'."""
    time = torch.arange(len(boxes), device=boxes.device)
    near = (-(((time[:, None] - time) / SMOOTHING) ** 2) / 2).exp() * weights
    sizes = (near @ boxes[:, 2:].log() / near.sum(dim=1, keepdim=True)).exp()
    return torch.cat([boxes[:, :2], sizes], dim=1)
