"""DINOv2's patch tokens, small enough to store."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.nn.functional import interpolate
lazy from transformers import AutoModel

from heart_mm.io.feature_store import Arrays
from heart_mm.models.encoders.attention import attend_by_heads
from heart_mm.models.encoders.frozen import FrozenModel
from heart_mm.models.files.weights import digest_of
from heart_mm.models.precision import autocast
from heart_mm.models.preprocessor import ClipPreprocessor
from heart_mm.registry import MODELS

VERSION = 1  # part of the store's keys: raise it with any change to what is computed here
FRAMES_ON_A_CPU = 4  # at once, whose activations stay in the cache
MOST_ASPECT = 4


def grid_shape(shape: tuple[int, ...], cells: int) -> tuple[int, int]:
    """The rows and columns of about that many cells, in the picture's proportions."""
    aspect = min(max(shape[0] / shape[1], 1 / MOST_ASPECT), MOST_ASPECT)
    rows = max(1, round(math.sqrt(cells * aspect)))
    return rows, max(1, round(cells / rows))


@MODELS.register_module()
@dataclass
class DinoV2Encoder(FrozenModel):
    """A `FrameEncoder`.

    Args:
        cells: about how many patches a frame is cut into.
        precision: as for `Grounder`.
    """

    name: str = 'facebook/dinov2-small'
    cells: int = 320
    precision: str = 'auto'
    stored: str | None = None

    family, example, setting = 'dinov2', 'facebook/dinov2-small', "the encoder's `name`"
    max_side = 640

    def __post_init__(self) -> None:
        self.device = torch.device('cpu')

    def auto_class(self) -> Any:
        return AutoModel

    @cached_property
    def fingerprint(self) -> str:
        """The same for a model and its export."""
        config, weights = self.network.config, digest_of(self.network.state_dict())
        sizes = config.num_attention_heads, config.hidden_act, config.layer_norm_eps
        return repr((VERSION, weights, sizes, self.cells, self.precision))

    @torch.inference_mode()
    def __call__(self, frames: np.ndarray) -> Arrays:
        """(T, h, w, C) int8 `codes`, and the (T, h, w) `unit` of each cell's."""
        network, grid = self.network.to(self.device), grid_shape(frames.shape[1:], self.cells)
        attend_by_heads(network)
        size = [side * network.config.patch_size for side in grid]
        normalise, parts = ClipPreprocessor().to(self.device).normalise, []
        at_once = FRAMES_ON_A_CPU if self.device.type == 'cpu' else len(frames)
        with autocast(self.precision, self.device):
            for part in torch.from_numpy(frames).split(at_once):
                pixels = interpolate(normalise(part), size, mode='bilinear', antialias=True)
                parts.append(network(pixels).last_hidden_state[:, 1:].unflatten(1, grid))
        tokens = torch.cat(parts).float()
        unit = tokens.abs().amax(dim=3).clamp(min=1e-6) / 127
        codes = (tokens / unit[..., None]).round().to(torch.int8)
        return {'codes': codes.cpu().numpy(), 'unit': unit.cpu().numpy()}
