from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate
from torchvision.ops import box_convert
lazy from transformers import AutoModelForObjectDetection as AutoDetector
lazy from transformers.utils import cached_file

from heart_mm.io.feature_store import FeatureStore
from heart_mm.models.encoders.frozen import FrozenModel
from heart_mm.models.encoders.proposals import Proposer, pool
from heart_mm.models.files.hub import fetch
from heart_mm.models.precision import autocast
from heart_mm.models.preprocessor import ClipPreprocessor
from heart_mm.registry import MODELS


@MODELS.register_module()
class DetectorProposals(Proposer, FrozenModel):
    """A frozen DETR's likeliest objects of any class, each with its backbone's mean feature there.

    DETR learnt from boxes with class numbers, and has seen no text. It is loaded only when a frame
    is not in the store.

    Args:
        name: a DETR on huggingface.co, or a folder that holds one.
        side: smaller frames are also enlarged to it.
        precision: as for `Grounder`.
        stored: an exported model that holds it.
    """

    family, example, setting = 'detr', 'facebook/detr-resnet-50', "the proposer's `name`"

    def __init__(
        self,
        name: str = 'facebook/detr-resnet-50',
        count: int = 20,
        side: int = 640,
        precision: str = 'auto',
        stored: str | None = None,
    ) -> None:
        super().__init__(count, side)
        self.name, self.precision, self.stored = name, precision, stored

    @cached_property
    def fingerprint(self) -> str:
        if self.stored or Path(self.name).is_dir():
            paths = [Path(self.stored)] if self.stored else sorted(Path(self.name).glob('*.*'))
            version: Any = paths and FeatureStore.default().identify(paths)
        else:
            config = fetch(cached_file, self.name, self.setting, filename='config.json')
            version = self.name, Path(str(config)).parent.name
        return repr((super().fingerprint, self.precision, version))

    def auto_class(self) -> Any:
        return AutoDetector

    def propose(self, frames: np.ndarray, device: torch.device) -> tuple[Tensor, Tensor]:
        detector, maps, outputs = self.network.to(device), [], []
        normalise = ClipPreprocessor().to(device).normalise
        scale = self.max_side / max(frames.shape[1:3])
        size = [max(32, round(scale * side)) for side in frames.shape[1:3]]
        keep = detector.model.input_projection.register_forward_pre_hook(
            lambda _, inputs: maps.append(inputs[0])  # the backbone's last stage
        )
        with keep, autocast(self.precision, device):
            # On a CPU, one frame's activations stay in the cache, and a whole clip's do not.
            for part in torch.from_numpy(frames).split(1 if device.type == 'cpu' else len(frames)):
                outputs.append(detector(interpolate(normalise(part), size, mode='bilinear')))
        boxes = torch.cat([output.pred_boxes for output in outputs]).float()
        boxes = box_convert(boxes, 'cxcywh', 'xyxy').clamp(0, 1)
        logits = torch.cat([output.logits for output in outputs]).float()
        scores = logits[..., :-1].logsumexp(dim=-1) - logits[..., -1]  # the last is "no object"
        chosen = torch.stack([self.best(*frame) for frame in zip(boxes, scores, strict=True)])
        return pool(torch.cat(maps).float(), chosen, cells=1), chosen
