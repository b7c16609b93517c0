"""OWL-ViT's image tower, text tower and heads, as parts that can run apart."""

from collections.abc import Sequence
from itertools import batched
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence
lazy from transformers import AutoModelForZeroShotObjectDetection as AutoDetector

from heart_mm.errors import InputError
from heart_mm.models.files.hub import HubFiles, fetch

SETTING = 'model.grounder.name'
MAX_TOKENS = 512  # of a sentence, over all its windows
FAMILIES = ('owlvit', 'owlv2')
PIXEL_MEAN, PIXEL_STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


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
            torch.tensor(x, device=frames.device)[:, None, None] for x in (PIXEL_MEAN, PIXEL_STD)
        )
        grids = []
        # On a CPU, one frame's activations stay in the cache, and a whole clip's do not.
        for part in frames.split(1 if frames.is_cpu else 16):
            square = nn.functional.interpolate(
                part.float(), (self.size,) * 2, mode='bicubic', antialias=True
            )
            grids.append(self.detector.image_embedder((square / 255 - mean) / std)[0])
        return torch.cat(grids).permute(0, 3, 1, 2)

    def embed_phrases(self, phrases: Sequence[str], subject: str) -> Tensor:
        """(len(phrases), D) at unit length, padded with zeros to the width of the cells.

        A phrase past the text tower's limit is read in windows, whose embeddings are averaged.
        Each later window is led by the subject, so that it still describes the same thing.
        """
        windows = [self.windows(phrase, subject) for phrase in phrases]
        rows = [torch.tensor(window) for own in windows for window in own]
        # The tower is causal and reads out at the end token, so padding needs no mask.
        ids = pad_sequence(rows, batch_first=True).to(self.detector.device)
        embedded = self.clip.text_projection(self.clip.text_model(ids).pooler_output).float()
        parts = normalize(embedded, dim=1).split([len(own) for own in windows])
        means = normalize(torch.stack([part.mean(dim=0) for part in parts]), dim=1)
        return nn.functional.pad(means, (0, self.width - means.shape[1]))

    def windows(self, phrase: str, subject: str) -> list[list[int]]:
        """Token ids that hold all of the phrase, cut between words where a word fits."""
        tokenizer, room = self.files.tokenizer, self.window_size - 2

        def ids(text: str) -> list[int]:
            return tokenizer.encode(text, add_special_tokens=False).ids

        if (count := len(ids(phrase))) > MAX_TOKENS:
            raise InputError(
                f'The sentence "{phrase[:60]}..." has {count} tokens, and {MAX_TOKENS} are read. '
                'Shorten it.'
            )
        lead = ids(subject)[: room // 2]
        windows: list[list[int]] = [[]]
        for word in map(ids, phrase.split()):
            for piece in batched(word, room - len(lead), strict=False):
                if len(windows[-1]) + len(piece) > room:
                    windows.append(list(lead))
                windows[-1] += piece
        first, last = tokenizer.encode('').ids
        return [[first, *window, last] for window in windows]

    def detect(self, cells: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
        """(F, N, 4) boxes and (F, N, L) logits, from (F, N, D) cells and (F, L, D) queries."""
        head = self.detector.class_head
        # Not the head's own forward pass, which would scale a mean of queries to unit length.
        with torch.autocast(cells.device.type, enabled=False):
            cells, queries = cells.float(), queries[..., : head.dense0.out_features].float()
            offsets = self.detector.box_head(cells)
            cosines = normalize(head.dense0(cells), dim=2) @ queries.mT
            logits = (cosines + head.logit_shift(cells)) * (head.elu(head.logit_scale(cells)) + 1)
        return (offsets + self.detector.box_bias).sigmoid(), logits
