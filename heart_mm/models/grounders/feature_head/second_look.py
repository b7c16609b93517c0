"""A closer look at the pixels around a box. A cell is too coarse for a small object."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, grid_sample

from heart_mm.structures.cells import pictures

SIDE = 32  # samples along a crop's side, and its least size in pixels
MARGIN = 1.8  # a crop's side over its box's
NOISE = 3.0  # grey levels, at most, in training


class Crops(NamedTuple):
    samples: Tensor  # (n, 2, SIDE, SIDE) grey and moving
    boxes: Tensor  # (n, 4) as normalised centres and sizes
    sides: Tensor  # (n, 2) the crops' normalised sizes
    pixels: Tensor  # (n, 2) the same in pixels


def crops_of(frames: Tensor, boxes: Tensor) -> Crops:
    """Around (T, K, 4) boxes of (T, C, h, w) cells."""
    grey, moving = pictures(frames)
    whole = boxes.new_tensor(grey.shape[:1:-1])
    pixels = (boxes[..., 2:] * whole * MARGIN).clamp(min=SIDE)
    line = (torch.arange(SIDE, device=boxes.device) + 0.5) / SIDE - 0.5
    square = torch.stack(torch.meshgrid(line, line, indexing='xy'), dim=2)
    places = boxes[:, :, None, None, :2] + square * (pixels / whole)[:, :, None, None]
    samples = [
        grid_sample(x, 2 * places.flatten(1, 2) - 1, padding_mode='border', align_corners=False)
        for x in (grey, moving)
    ]
    stacked = torch.stack([x.view(-1, SIDE, SIDE) for x in samples], dim=1)
    return Crops(stacked, *(x.flatten(0, 1) for x in (boxes, pixels / whole, pixels)))


class SecondLook(nn.Module):
    """Corrects a box. It learns on crops that are also inverted, so hot and dark look alike."""

    def __init__(self, width: int, hidden: int = 96) -> None:
        super().__init__()
        self.of_pixels = nn.Sequential(
            *(nn.Conv2d(4, 24, 4, 2, 1), nn.GELU(), nn.Conv2d(24, 32, 3, 2, 1), nn.GELU()),
            *(nn.Conv2d(32, 48, 3, 2, 1), nn.GELU(), nn.Flatten()),
            nn.Linear(48 * (SIDE // 8) ** 2, hidden),
        )
        self.of_rest = nn.Linear(width + 4, hidden)
        last = nn.Linear(hidden, 4)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.change = nn.Sequential(nn.GELU(), nn.Linear(hidden, hidden), nn.GELU(), last)

    def forward(self, crops: Crops, sentences: Tensor) -> Tensor:
        """(n, 4) boxes, for (n, D) embedded sentences."""
        (grey, moving), boxes = crops.samples.split(1, dim=1), crops.boxes
        if self.training:
            noise, sign = torch.rand(2, len(grey), 1, 1, 1, device=grey.device)
            grey = (grey + NOISE * noise**2 * torch.randn_like(grey)) * (sign - 0.5).sign()
        grey, moving = (x - x.mean(dim=(2, 3), keepdim=True) for x in (grey, moving))
        grey = grey / (grey.square().mean(dim=(2, 3), keepdim=True).sqrt() + 1)
        detail = (grey - avg_pool2d(grey, 7, 1, 3, count_include_pad=False)).abs()
        maps = torch.cat([grey, grey.abs(), 2 * detail, moving / 32], dim=1)
        seen = self.of_pixels(maps.contiguous(memory_format=torch.channels_last)).float()
        with torch.autocast(boxes.device.type, enabled=False):
            sizes = torch.cat([crops.pixels / (2 * SIDE), boxes[:, 2:] / crops.sides], dim=1).log()
            change = self.change(seen + self.of_rest(torch.cat([sentences, sizes], dim=1)))
        centres = boxes[:, :2] + change[:, :2] * crops.sides / 4
        return torch.cat([centres, boxes[:, 2:] * (change[:, 2:] / 2).clamp(-2, 2).exp()], dim=1)
