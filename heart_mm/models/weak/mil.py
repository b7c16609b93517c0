"""The model of Shi et al., which with other losses is DVSA (Karpathy and Fei-Fei, CVPR 2015)."""

from typing import Any

from torch import Tensor, nn

from heart_mm.errors import InputError
from heart_mm.models.layers.dropout import Dropout
from heart_mm.models.weak.base import ObjectGrounder
from heart_mm.models.weak.losses import Matches
from heart_mm.registry import MODELS


@MODELS.register_module()
class MILGrounder(ObjectGrounder):
    """Regions and nouns in one space, where their similarity is a dot product.

    Args:
        losses: by name, each a part that takes `Matches`. None switches one off.
        kwargs: those of `ObjectGrounder`.
    """

    def __init__(
        self,
        losses: dict[str, dict[str, Any] | None],
        width: int = 512,
        dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.losses = nn.ModuleDict({key: MODELS.build(x) for key, x in losses.items() if x})
        if not self.losses:
            raise InputError('MILGrounder has nothing to learn from. Keep one of model.losses.')
        self.region_layers = nn.Sequential(
            nn.Linear(self.channels, width), Dropout(dropout), nn.Tanh()
        )
        self.word_layers = nn.Sequential(
            nn.Linear(self.words.channels, width),
            nn.BatchNorm1d(width),
            Dropout(dropout),
            nn.Tanh(),
        )

    def embed_regions(self, features: Tensor) -> Tensor:
        return self.region_layers(features)

    def embed_words(self, vectors: Tensor) -> Tensor:
        return self.word_layers(vectors)

    def loss(self, matches: Matches, features: Tensor, nouns: list[list[str]]) -> dict[str, Tensor]:
        return {f'loss_{name}': loss(matches) for name, loss in self.losses.items()}
