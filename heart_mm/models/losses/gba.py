"""Graph based alignment: Eq. 7 to 9 of HEART."""

import torch
from torch import Tensor, nn

from heart_mm.models.features import DomainOutput, Tokens
from heart_mm.registry import MODELS

NO_EDGE = -1e30  # a logarithm of 0 that leaves gradients finite


@MODELS.register_module()
class GBALoss(nn.Module):
    """The distance between the spectra of two clips' graphs, averaged over pairs of clips.

    A graph's vertices are the decoder's outputs for a clip's frames. The i-th source clip is paired
    with the i-th target clip, and the longer of the two is sampled evenly down to the shorter.

    Args:
        sigma: the width of the Gaussian similarity.
        p: the norm that compares two spectra.
        normalise: scale features to length 1. Raw ones make the loss swamp all the others.
    """

    def __init__(
        self, weight: float = 100.0, sigma: float = 1.0, p: float = 2.0, normalise: bool = True
    ) -> None:
        super().__init__()
        self.weight, self.sigma, self.p, self.normalise = weight, sigma, p, normalise

    def forward(self, source: DomainOutput, target: DomainOutput) -> dict[str, Tensor]:
        distances = self.distances(*(x.output.tokens('decoder') for x in (source, target)))
        return {'loss_gba': self.weight * distances.mean()}

    def distances(self, source: Tokens, target: Tokens) -> Tensor:
        """(B,) from (B, T, D) features, whose T may differ."""
        counts = torch.minimum(source.mask.sum(dim=1), target.mask.sum(dim=1))
        size = min(source.mask.shape[1], target.mask.shape[1])
        with torch.autocast(counts.device.type, enabled=False):
            spectra = [self.spectrum(_resample(clip, counts, size)) for clip in (source, target)]
            return torch.linalg.vector_norm(spectra[0] - spectra[1], self.p, dim=1)

    def spectrum(self, vertices: Tokens) -> Tensor:
        """(B, T) rising eigenvalues of I - D^-1 A. Padding adds some that are all 3."""
        x = vertices.values.float()
        x = nn.functional.normalize(x, dim=2) if self.normalise else x
        x = x - x[:, :1]  # distances stay, and the sum below no longer cancels for similar frames
        squares = x.square().sum(dim=2)
        distances = squares[:, :, None] + squares[:, None] - 2 * x @ x.mT

        loops = torch.eye(x.shape[1], dtype=torch.bool, device=x.device)
        edges = vertices.mask[:, :, None] & vertices.mask[:, None] & ~loops
        # In logarithms, since all of a distant vertex's edges can round to 0.
        log_edges = (-distances / (2 * self.sigma**2)).masked_fill(~edges, NO_EDGE)
        log_steps = log_edges.log_softmax(dim=2)  # of D^-1 A
        symmetric = ((log_steps + log_steps.mT) / 2).exp() * edges  # D^-1/2 A D^-1/2
        # Real eigenvalues are at most 2, so those of padding sort last in both graphs.
        diagonal = torch.where(vertices.mask, 1.0, 3.0).diag_embed()
        # The solver raises on NaN. The last term hands it on, so that the step is skipped.
        return torch.linalg.eigvalsh(diagonal - symmetric.nan_to_num()) + 0 * symmetric.sum(dim=2)


def _resample(clips: Tokens, counts: Tensor, size: int) -> Tokens:
    """`counts[b]` evenly spaced real frames of each clip, padded to `size`."""
    steps = torch.arange(size, device=counts.device)
    last = clips.mask.sum(dim=1, keepdim=True) - 1
    chosen = torch.minimum(steps * last // (counts[:, None] - 1).clamp(min=1), last)
    return Tokens(clips.values.take_along_dim(chosen[..., None], dim=1), steps < counts[:, None])
