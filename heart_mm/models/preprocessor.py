from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from heart_mm.registry import MODELS


@MODELS.register_module()
class ClipPreprocessor(BaseDataPreprocessor):
    """Moves each view of each clip to the device as normalised (T, 3, H, W), channels last.

    Clips are not padded: a backbone that saw padding would answer differently in each batch.
    """

    gain: Tensor
    offset: Tensor

    def __init__(
        self,
        mean: Sequence[float] = (0.485, 0.456, 0.406),
        std: Sequence[float] = (0.229, 0.224, 0.225),
    ) -> None:
        super().__init__(non_blocking=True)
        self.register_buffer('gain', 1 / (255 * torch.tensor(std)), persistent=False)
        self.register_buffer('offset', -torch.tensor(mean) / torch.tensor(std), persistent=False)

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        distinct = {id(views): views for views in data['inputs'] if views}  # shared clips stay so
        moved = {key: views.map(self.normalise) for key, views in distinct.items()}
        inputs = [moved.get(id(views)) for views in data['inputs']]
        return {'inputs': inputs, 'data_samples': data['data_samples']}

    def normalise(self, frames: Tensor) -> Tensor:
        """From (T, H, W, 3) uint8."""
        rows = frames.to(self.gain.device, non_blocking=True).flatten(2).float()
        width = frames.shape[2]  # whole rows vectorise; runs of 3 channels do not
        rows.mul_(self.gain.repeat(width)).add_(self.offset.repeat(width))
        return rows.view(frames.shape).permute(0, 3, 1, 2)


@MODELS.register_module()
class RawClipPreprocessor(ClipPreprocessor):
    """Leaves frames as uint8, for a model that is given hundreds and normalises only a few."""

    def normalise(self, frames: Tensor) -> Tensor:
        return frames.to(self.gain.device, non_blocking=True).permute(0, 3, 1, 2)
