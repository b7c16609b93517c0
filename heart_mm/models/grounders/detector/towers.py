"""OWL-ViT's image tower, text tower and heads, as parts that can run apart."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from heart_mm.errors import InputError
from heart_mm.models.layers.hub import HubFiles, fetching

SETTING = 'model.grounder.name'
FAMILIES = ('owlvit', 'owlv2')
PIXEL_MEAN, PIXEL_STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class Towers(nn.Module):
    """A detector that embeds a frame without knowing the text, and gives each patch one box.

    Args:
        trained_layers: how many of the image tower's last layers train.
    """

    def __init__(self, name: str, stored: str | None, trained_layers: int) -> None:
        from transformers import AutoModelForZeroShotObjectDetection as AutoDetector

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
        self.max_tokens = config.text_config.max_position_embeddings

        self.detector.requires_grad_(False)
        layers = self.clip.vision_model.encoder.layers
        trained = [*layers[max(len(layers) - trained_layers, 0) :], self.text, self.heads]
        nn.ModuleList(trained).requires_grad_(True)

    @property
    def clip(self) -> nn.Module:
        return getattr(self.detector, self.files.config.model_type)

    @property
    def text(self) -> nn.Module:
        return nn.ModuleList([self.clip.text_model, self.clip.text_projection])

    @property
    def heads(self) -> nn.Module:
        return nn.ModuleList([self.detector.class_head, self.detector.box_head])

    def load_pretrained(self) -> None:
        with fetching(self.files.name, SETTING):
            loaded = type(self.detector).from_pretrained(self.files.name, dtype=torch.float32)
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

    def embed_phrase(self, phrase: str, subject: str) -> Tensor:
        """(D,): the phrase's embedding, padded with zeros to the width of the cells.

        A phrase past the text tower's limit is read in windows, whose embeddings are averaged.
        Each later window is led by the subject, so that it still describes the same thing.
        """
        embeddings = []
        for window in self.windows(phrase, subject):
            ids = torch.tensor([window], device=self.detector.device)
            embeddings.append(self.clip.text_projection(self.clip.text_model(ids).pooler_output)[0])
        mean = nn.functional.normalize(torch.stack(embeddings).float(), dim=1).mean(dim=0)
        return nn.functional.pad(mean, (0, self.width - len(mean)))

    def windows(self, phrase: str, subject: str) -> list[list[int]]:
        """Token ids that hold all of the phrase, cut between words where a word fits."""
        tokenizer, room = self.files.tokenizer, self.max_tokens - 2

        def ids(text: str) -> list[int]:
            return tokenizer.encode(text, add_special_tokens=False).ids

        lead = ids(subject)[: room // 2]
        windows: list[list[int]] = [[]]
        for word in map(ids, phrase.split()):
            for piece in _chunks(word, room - len(lead)):
                if len(windows[-1]) + len(piece) > room:
                    windows.append(list(lead))
                windows[-1] += piece
        first, last = tokenizer.encode('').ids
        return [[first, *window, last] for window in windows]

    def detect(self, cells: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
        """(F, N, 4) boxes and (F, N, L) logits, from (F, N, D) cells and (F, L, D) queries."""
        offsets = self.detector.box_head(cells).float()
        queries = queries[..., : self.files.config.text_config.hidden_size]
        with torch.autocast(cells.device.type, enabled=False):  # a logit is a scaled-up cosine
            logits, _ = self.detector.class_predictor(cells.float(), queries.float())
        return (offsets + self.detector.box_bias).sigmoid(), logits


def _chunks(ids: Sequence[int], size: int) -> list[list[int]]:
    return [list(ids[start : start + size]) for start in range(0, len(ids), size)]
