"""GroundeR (Rohrbach et al., ECCV 2016) for single nouns: attend to a region, and name it again."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from heart_mm.errors import InputError
from heart_mm.models.weak.base import ObjectGrounder
from heart_mm.models.weak.losses import Matches
from heart_mm.models.weak.words import LearnedWords
from heart_mm.registry import MODELS


@MODELS.register_module()
class GroundR(ObjectGrounder):
    """An embedding and a classifier stand for the paper's two LSTMs. It uses no negatives.

    Args:
        kwargs: those of `ObjectGrounder`.
    """

    def __init__(self, width: int = 128, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not isinstance(self.words, LearnedWords):
            raise InputError('GroundR names listed nouns. Set model.words to LearnedWords.')
        self.region_layer = nn.Linear(self.channels, width)
        self.word_layer = nn.Linear(self.words.channels, width, bias=False)
        self.attention = nn.Linear(width, 1, bias=False)
        self.classifier = nn.Sequential(
            nn.Linear(self.channels, width), nn.ReLU(), nn.Linear(width, len(self.words.keys))
        )

    def embed_regions(self, features: Tensor) -> Tensor:
        return self.region_layer(features)

    def embed_words(self, vectors: Tensor) -> Tensor:
        return self.word_layer(vectors)

    @torch.no_grad()  # the loss needs only each clip's own sentence, which is far less work
    def similarity(self, regions: Tensor, queries: Tensor) -> Tensor:
        return self._attend(regions[:, None], queries[None])

    def _attend(self, regions: Tensor, queries: Tensor) -> Tensor:
        """(..., T, N, D) and (..., K, D) to (..., K, T, N)."""
        hidden = regions.unsqueeze(-4) + queries[..., None, None, :]
        return self.attention(hidden.relu_())[..., 0]

    def loss(self, matches: Matches, features: Tensor, nouns: list[list[str]]) -> dict[str, Tensor]:
        attention = self._attend(matches.regions, matches.queries).softmax(dim=-1)  # (B, K, T, N)
        pooled = torch.einsum('bktn,btnc->bktc', attention, features)[matches.mask]
        logits = self.classifier(pooled).mT  # (nouns, classes, T)
        classes = self.words.rows([*sentence for sentence in nouns])
        return {'loss_naming': cross_entropy(logits, classes[:, None].expand(-1, logits.shape[2]))}
