from collections.abc import Sequence

import torch
from torch import Tensor


def length_mask(lengths: Sequence[int], device: torch.device) -> Tensor:
    """(B, longest) mask that is true on the first `lengths[b]` positions."""
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    return mask.to(device, non_blocking=True)


class FrameLayout:
    """Where the real frames lie in a batch of clips of unequal length.

    Work across time uses padded tensors, (B, T, ...). Work on single frames uses packed ones,
    (F, ...) for the F real frames, so that padding costs nothing.
    """

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self.lengths = list(lengths)
        mask = length_mask(self.lengths, torch.device('cpu'))
        self.mask = mask.to(device, non_blocking=True)  # (B, T), true on real frames
        self._real = mask.flatten().nonzero()[:, 0].to(device, non_blocking=True)
        self._clip_of_frame = self._real // mask.shape[1]
        self._is_full = min(self.lengths) == max(self.lengths)

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)
        return flat if self._is_full else flat.index_select(0, self._real)

    def pad(self, packed: Tensor) -> Tensor:
        if not self._is_full:
            zeros = packed.new_zeros(self.mask.numel(), *packed.shape[1:])
            packed = zeros.index_copy(0, self._real, packed)
        return packed.unflatten(0, self.mask.shape)

    def repeat(self, per_clip: Tensor) -> Tensor:
        """(B, ...) to (F, ...): each clip's value on each of its frames."""
        return per_clip.index_select(0, self._clip_of_frame)
