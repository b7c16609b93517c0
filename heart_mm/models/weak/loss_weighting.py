"""Zhou, Louis and Corso, BMVC 2018: frames that the model trusts count more in the ranking loss."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from heart_mm.models.layers.dropout import Dropout
from heart_mm.models.layers.positions import sine_code
from heart_mm.models.weak.base import ObjectGrounder, shared_nouns
from heart_mm.models.weak.losses import Matches, hinges, own
from heart_mm.registry import MODELS

PARTS = 5  # of a segment, each with one score from the sentence
LEAST_CONFIDENCE = 1e-8


class ObjectInteraction(nn.Module):
    """Guesses from a sentence's nouns, in their order, in which parts of a clip they are seen."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.encoder = nn.TransformerEncoderLayer(width, 4, 2 * width, dropout, batch_first=True)
        self.head = nn.Sequential(nn.Linear(2 * width, 64), nn.ReLU(), nn.Linear(64, PARTS))

    def forward(self, queries: Tensor, mask: Tensor, frames: int) -> Tensor:
        """(B, K, D) to (B, K, T) scores from 0 to 1."""
        _, count, width = queries.shape
        places = sine_code(torch.arange(count, device=queries.device), width)
        encoded = self.encoder(queries + places, src_key_padding_mask=~mask)
        scores = self.head(torch.cat([encoded, queries], dim=-1)).sigmoid()
        return scores.repeat_interleave(math.ceil(frames / PARTS), dim=-1)[..., :frames]


@MODELS.register_module()
class LossWeightingGrounder(ObjectGrounder):
    """The paper draws one negative with no noun in common. This takes the mean over all of them.

    Args:
        loss_weighting: a frame's confidence is its score for the sentence.
        object_interaction: it is `ObjectInteraction`'s guess. With both, it is their mean.
        ranking_share: of the loss. The rest keeps the confidence from falling to 0.
        kwargs: those of `ObjectGrounder`.
    """

    def __init__(
        self,
        loss_weighting: bool = True,
        object_interaction: bool = True,
        dropout: float = 0.2,
        margin: float = 0.1,
        ranking_share: float = 0.9,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.width = width = self.words.channels
        self.loss_weighting, self.margin, self.ranking_share = loss_weighting, margin, ranking_share
        self.region_layers = nn.Sequential(
            nn.Linear(self.channels, width), Dropout(dropout), nn.ReLU()
        )
        self.interaction = ObjectInteraction(width, dropout) if object_interaction else None

    def embed_regions(self, features: Tensor) -> Tensor:
        return self.region_layers(features)

    def embed_words(self, vectors: Tensor) -> Tensor:
        return vectors

    def similarity(self, regions: Tensor, queries: Tensor) -> Tensor:
        """Before its sigmoid, which would round the best regions to a tie."""
        return super().similarity(regions, queries) / math.sqrt(self.width)

    def loss(self, matches: Matches, features: Tensor, nouns: list[list[str]]) -> dict[str, Tensor]:
        scores = matches.mean_over_nouns(matches.best.sigmoid())  # (B, B, T)
        is_negative = ~shared_nouns(nouns, scores.device).any(dim=-1, keepdim=True)
        total = (hinges(scores, self.margin) / 2 * is_negative).sum(dim=1)
        ranking = total / is_negative.sum(dim=1).clamp(min=1)  # (B, T)

        guesses = [own(scores)] if self.loss_weighting else []
        if self.interaction:
            by_noun = self.interaction(matches.queries, matches.mask, scores.shape[-1])
            guesses.append(matches.mean_over_nouns(by_noun))
        if not guesses:
            return {'loss_rank': ranking.mean()}
        confidence = torch.stack(guesses).mean(dim=0)
        doubt = -(2 * confidence.clamp(min=LEAST_CONFIDENCE)).log()
        return {
            'loss_rank': self.ranking_share * (confidence * ranking).mean(),
            'loss_confidence': (1 - self.ranking_share) * doubt.mean(),
        }
