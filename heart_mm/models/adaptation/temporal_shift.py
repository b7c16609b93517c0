from dataclasses import dataclass, replace

import torch

from heart_mm.models.features import FrameFeatures
from heart_mm.registry import MODELS


@MODELS.register_module()
@dataclass
class TemporalShift:
    """Moves a random `share` of the channels by one frame: half forward in time, half back.

    A clip's first and last frames keep their own values where there is no neighbour.
    """

    share: float = 1 / 8

    def __call__(self, frames: FrameFeatures) -> FrameFeatures:
        cells = frames.cells  # (B, T, N, D)
        half = round(cells.shape[3] * self.share / 2)
        channels = torch.randperm(cells.shape[3])[: 2 * half].to(cells.device, non_blocking=True)
        forward, back = cells.index_select(3, channels).tensor_split([half], dim=3)

        has_next = frames.layout.mask.roll(-1, dims=1)
        has_next[:, -1] = False
        forward = torch.cat([forward[:, :1], forward[:, :-1]], dim=1)
        back = torch.where(has_next[..., None, None], back.roll(-1, dims=1), back)
        return replace(frames, cells=cells.index_copy(3, channels, torch.cat([forward, back], 3)))
