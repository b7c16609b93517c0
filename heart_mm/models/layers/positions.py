"""Sine codes for places in a frame and in a clip."""

import math

import torch
from torch import Tensor, nn

from heart_mm.errors import InputError


def sine_code(values: Tensor, channels: int) -> Tensor:
    """(...) to (..., channels): sine and cosine in turn, at falling frequencies."""
    exponents = torch.arange(0, channels, 2, device=values.device) / channels
    angles = values[..., None] / 10000**exponents
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)


def place_code(shares: Tensor, width: int) -> Tensor:
    """(..., C) normalised coordinates to (..., C x width / 2)."""
    return sine_code(2 * math.pi * shares, width // 2).flatten(-2)


def grid_positions(rows: int, columns: int, width: int) -> tuple[Tensor, Tensor]:
    """The cells of a grid, row by row: their (N, width) codes, y first, and (N, 2) x, y centres."""
    size = torch.tensor([rows, columns])
    counts = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)) + 1
    return place_code(counts / (size + 1e-6), width), ((counts - 0.5) / size).flip(1)


class TimeTable(nn.Module):
    """Codes of positions in a clip. Stored with the weights, as released ones have drifted."""

    table: Tensor

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.register_buffer('table', sine_code(torch.arange(rows), width))

    def forward(self, length: int) -> Tensor:
        if length > len(self.table):
            raise InputError(
                f'A clip needs {length} time codes and the model has {len(self.table)}. '
                "Lower num_frames in SampleClip, or raise the model's max_frames."
            )
        return self.table[:length]
