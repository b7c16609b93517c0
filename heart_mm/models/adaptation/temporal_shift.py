from dataclasses import dataclass

import torch
from torch import Tensor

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
        width, device = frames.cells.shape[3], frames.cells.device
        half = round(width * self.share / 2)
        channels = torch.randperm(width)[: 2 * half].to(device, non_blocking=True)
        has_next = frames.layout.mask.roll(-1, dims=1)
        has_next[:, -1] = False

        def shift(cells: Tensor) -> Tensor:  # (B, T, N, D)
            forward, back = cells.index_select(3, channels).tensor_split([half], dim=3)
            forward = torch.cat([forward[:, :1], forward[:, :-1]], dim=1)
            back = torch.where(has_next[..., None, None], back.roll(-1, dims=1), back)
            return cells.index_copy(3, channels, torch.cat([forward, back], dim=3))

        return frames.map(shift)
