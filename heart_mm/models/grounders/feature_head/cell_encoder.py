"""From stored cells to features that no sentence has met."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from heart_mm.structures import cells as stored

REACH = 8  # key frames on each side, over which a channel's statistics are taken
CUE_NOISE = 0.1  # added to a cue's spread, so that a still clip's noise is not blown up


def local_mean(values: Tensor, mask: Tensor | None = None, reach: int = REACH) -> Tensor:
    """Of (B, T, D), over the real frames within reach of each."""
    time = torch.arange(values.shape[1], device=values.device)
    near = ((time[:, None] - time).abs() <= reach).to(values.dtype)
    near = near if mask is None else near * mask[:, None]
    with torch.autocast(values.device.type, enabled=False):
        return near @ values / near.sum(dim=-1, keepdim=True).clamp(min=1)


class CellEncoder(nn.Module):
    """Each channel is standardised within its own clip, which undoes much of a change of camera.

    Args:
        channels: of the stored tokens.
        axes: how many of their principal axes are read.
        dropout: the share of those that a clip loses in training.
    """

    projection: Tensor

    def __init__(self, channels: int, axes: int, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.register_buffer('projection', torch.eye(channels, axes))
        self.inlet = nn.Linear(axes + stored.CUE_COUNT, width)
        self.across_time = nn.Conv2d(width, width, (3, 1), padding=(1, 0))
        self.whole_frame = nn.Linear(width, width)
        self.across_space = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=gap, dilation=gap) for gap in (1, 2)
        )

    def fit(self, clips: Iterable[Tensor]) -> None:
        """Find the axes on which the cells of a frame differ most."""
        whole = torch.eye(len(self.projection), device=self.projection.device)
        middles = (clip[len(clip) // 2].permute(1, 2, 0) for clip in clips)
        tokens = torch.cat([_appearance(x, whole).flatten(0, 1) for x in middles]).cpu().double()
        axes = torch.linalg.eigh(tokens.T @ tokens).eigenvectors.flip(1)
        self.projection.copy_(axes[:, : self.projection.shape[1]])

    def forward(self, cells: Tensor) -> Tensor:
        """(B, T, h, w, C) to (B, T, D, h, w)."""
        x = relu(self.inlet(self._standardised(cells)))
        mixed = self.across_time(x.flatten(2, 3).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        x = (x + relu(mixed).view_as(x)).flatten(0, 1)
        x = (x + self.whole_frame(x.mean(dim=(1, 2), keepdim=True))).permute(0, 3, 1, 2)
        for layer in self.across_space:
            x = x + relu(layer(x))
        return x.unflatten(0, cells.shape[:2])

    @torch.no_grad()
    def _standardised(self, cells: Tensor) -> Tensor:
        def level(x: Tensor) -> Tensor:
            return local_mean(x.mean(dim=(2, 3)))[:, :, None, None]

        tokens = _appearance(cells, self.projection)
        kept = nn.functional.dropout(
            torch.ones_like(tokens[:, :1, :1, :1]), self.dropout, self.training
        )
        tokens *= kept * (level(tokens.square()) + 1e-6).rsqrt()
        cues = (cells[..., stored.CUES].float() - 127.5) / stored.CUE_STEPS
        levels = cues[..., stored.SIGNED : -stored.PLACES]
        levels -= level(levels)
        measured = cues[..., : -stored.PLACES]
        measured /= level(measured.square()).sqrt() + CUE_NOISE
        return torch.cat([tokens, cues], dim=4)


def _appearance(cells: Tensor, projection: Tensor) -> Tensor:
    """(..., h, w, axes), less each frame's mean."""
    device = cells.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
    tokens = (cells[..., stored.APPEARANCE].view(torch.int8).to(dtype) @ projection).float()
    tokens *= (cells[..., stored.UNIT] / -stored.UNIT_STEPS).exp2()
    return tokens - tokens.mean(dim=(-3, -2), keepdim=True)
