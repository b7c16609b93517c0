"""OWL-ViT's image tower, text tower and heads, as parts that can run apart."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence
lazy from transformers import AutoModelForZeroShotObjectDetection as AutoDetector
lazy from transformers.utils.constants import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from heart_mm.errors import InputError
from heart_mm.models.encoders.attention import attend_by_heads
from heart_mm.models.files.hub import HubFiles, fetch

SETTING = 'model.grounder.name'
FAMILIES = ('owlvit', 'owlv2')


class Patches(NamedTuple):
    boxes: Tensor  # (F, N, 4) cx, cy, w, h
    embeddings: Tensor  # (F, N, D) at unit length
    shift: Tensor  # (F, N, 1)
    scale: Tensor

    def logits(self, queries: Tensor) -> Tensor:
        """(F, N, L) for (L, D) or (F, L, D) queries, which may be padded to more channels."""
        with torch.autocast(queries.device.type, enabled=False):
            cosines = self.embeddings @ queries[..., : self.embeddings.shape[2]].float().mT
        return (cosines + self.shift) * self.scale


class OwlViTEncoder(nn.Module):
    """A detector that embeds a frame without knowing the text, and gives each patch one box.

    Args:
        trained_layers: how many of the image tower's last layers train.
    """

    def __init__(self, name: str, stored: str | None, trained_layers: int) -> None:
        super().__init__()
        self.files = HubFiles(name, stored, SETTING)
        config = self.files.config
        if config.model_type not in FAMILIES:
            raise InputError(
                f'{name} is a {config.model_type} model. Set {SETTING} to one of the kind '
                f'{" or ".join(FAMILIES)}, such as google/owlvit-base-patch32.'
            )
        self.detector = AutoDetector.from_config(config, dtype=torch.float32)
        self.width, self.size = config.vision_config.hidden_size, config.vision_config.image_size
        self.window_size = config.text_config.max_position_embeddings

        attend_by_heads(self.clip.vision_model)
        self.detector.requires_grad_(False)
        layers = self.clip.vision_model.encoder.layers
        trained = [*layers[max(len(layers) - trained_layers, 0) :], self.text, self.heads]
        nn.ModuleList(trained).requires_grad_(True)

    @property
    def clip(self) -> Any:
        return getattr(self.detector, self.files.config.model_type)

    @property
    def text(self) -> nn.Module:
        return nn.ModuleList([self.clip.text_model, self.clip.text_projection])

    @property
    def heads(self) -> nn.Module:
        return nn.ModuleList([self.detector.class_head, self.detector.box_head])

    def load_pretrained(self) -> None:
        load = type(self.detector).from_pretrained
        loaded = fetch(load, self.files.name, SETTING, dtype=torch.float32)
        self.detector.load_state_dict(loaded.state_dict())

    def embed_frames(self, frames: Tensor) -> Tensor:
        """(T, 3, H, W) uint8 to (T, D, h, w). A frame is stretched to the detector's square."""
        mean, std = (
            torch.tensor(x, device=frames.device)[:, None, None]
            for x in (OPENAI_CLIP_MEAN, OPENAI_CLIP_STD)
        )
        grids = []
        # On a CPU, one frame's activations stay in the cache, and a whole clip's do not.
        for part in frames.split(1 if frames.is_cpu else 16):
            square = nn.functional.interpolate(
                part.float(), (self.size,) * 2, mode='bicubic', antialias=True
            )
            grids.append(self.detector.image_embedder((square / 255 - mean) / std)[0])
        return torch.cat(grids).permute(0, 3, 1, 2)

    def embed_text(self, rows: list[list[int]]) -> Tensor:
        """(len(rows), D) from token ids."""
        # The tower is causal and reads out at the end token, so padding needs no mask.
        ids = pad_sequence(list(map(torch.tensor, rows)), batch_first=True).to(self.detector.device)
        return self.clip.text_projection(self.clip.text_model(ids).pooler_output).float()

    def detect(self, cells: Tensor) -> Patches:
        """From (F, N, D) patch tokens."""
        head = self.detector.class_head
        # Not the head's own forward pass, which would scale a mean of queries to unit length.
        with torch.autocast(cells.device.type, enabled=False):
            cells = cells.float()
            return Patches(
                (self.detector.box_head(cells) + self.detector.box_bias).sigmoid(),
                normalize(head.dense0(cells), dim=2),
                head.logit_shift(cells),
                head.elu(head.logit_scale(cells)) + 1,
            )
