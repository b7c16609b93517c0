"""The losses of Shi et al., over all pairs of a batch's clips and sentences at once.

They are means, as in the authors' program, where their formulas have sums.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, relu

from heart_mm.errors import InputError
from heart_mm.registry import MODELS

EPSILON = 1e-5
BAGS = 'frame', 'video'


@dataclass
class Matches:
    """Every noun of a batch against every region. Clip b is described by sentence b."""

    similarity: Tensor  # (B clips, B sentences, K, T, N)
    regions: Tensor  # (B, T, N, D)
    queries: Tensor  # (B, K, D)
    mask: Tensor  # (B, K) true on real nouns

    def __post_init__(self) -> None:
        # (B, B, K, T): a noun's best region in each frame, and its score there.
        self.best, self.winners = self.similarity.max(dim=-1)

    def mean_over_nouns(self, values: Tensor) -> Tensor:
        """(..., B sentences, K, T) to (..., B, T)."""
        real = self.mask[..., None]
        return values.where(real, 0).sum(dim=-2) / real.sum(dim=-2)


def own(pairs: Tensor) -> Tensor:
    """(B, B, ...) to (B, ...): each clip with its own sentence."""
    return pairs.diagonal().movedim(-1, 0)


def contextual_weights(scores: Tensor) -> Tensor:
    """(..., T) scores, each as a share of the way from its clip's lowest to its highest."""
    low, high = scores.amin(dim=-1, keepdim=True), scores.amax(dim=-1, keepdim=True)
    return (scores - low) / (high - low + EPSILON)


def hinges(scores: Tensor, margin: float) -> Tensor:
    """From (B clips, B sentences, T) to the same shape.

    At [b, j] stand sample b's two hinges, summed: against j's sentence, and against j's clip.
    """
    matched = own(scores)[:, None]
    return relu(scores - matched + margin) + relu(scores.transpose(0, 1) - matched + margin)


@MODELS.register_module()
class RankingLoss(nn.Module):
    """A clip should match its own sentence better than any other, and the reverse.

    Args:
        contextual: weigh each frame's score by its `contextual_weights`.
        bag: 'frame' ranks each frame, and 'video' only the clip's best region.
        fixed_weights: no gradient passes through the contextual weights. In the authors' it does.
    """

    def __init__(
        self,
        contextual: bool = True,
        bag: str = 'frame',
        margin: float = 10,
        weight: float = 10,
        fixed_weights: bool = False,
    ) -> None:
        super().__init__()
        if bag not in BAGS or (contextual and bag != 'frame'):
            raise InputError(
                f"RankingLoss cannot have the bag {bag!r}. Use 'frame', or 'video' with "
                'contextual=False.'
            )
        self.contextual, self.bag, self.margin, self.weight = contextual, bag, margin, weight
        self.fixed_weights = fixed_weights

    def forward(self, matches: Matches) -> Tensor:
        scores = matches.best
        if self.bag == 'video':
            scores = scores.amax(dim=-1, keepdim=True)
        if self.contextual:
            scores = scores * contextual_weights(scores.detach() if self.fixed_weights else scores)
        return self.weight * hinges(matches.mean_over_nouns(scores), self.margin).mean()


@MODELS.register_module()
class VisualClusteringLoss(nn.Module):
    """The regions that a noun picks in two frames should be alike, as far as it is in both."""

    def __init__(self, weight: float = 41.3) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, matches: Matches) -> Tensor:
        scores, winners = own(matches.best).detach(), own(matches.winners)  # (B, K, T)
        picked = matches.regions.take_along_dim(winners.mT[..., None], dim=2)  # (B, T, K, D)
        weighted = normalize(picked.transpose(1, 2), dim=-1) * contextual_weights(scores)[..., None]
        agreement = (weighted @ weighted.mT).triu(diagonal=1).sum(dim=(2, 3))  # (B, K)
        frames = scores.shape[-1]
        pairs = matches.mask.sum() * max(frames * (frames - 1) // 2, 1)
        return self.weight * (1 - torch.where(matches.mask, agreement, 0).sum() / pairs)
