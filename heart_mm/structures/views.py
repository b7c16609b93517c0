from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor


@dataclass
class Views:
    """The pictures of one clip: (T, H, W, 3) uint8 from a pipeline, (T, 3, H, W) in a model."""

    frames: Tensor  # what a model trains on or searches: the strong view, if there is one
    weak: Tensor | None = None  # the same frames and geometry without jitter, for a teacher

    def map(self, change: Callable[[Tensor], Tensor]) -> Views:
        return Views(change(self.frames), None if self.weak is None else change(self.weak))

    def pin_memory(self) -> Views:
        """In place, since the samples of one clip share this object."""
        pinned = self.map(Tensor.pin_memory)
        self.frames, self.weak = pinned.frames, pinned.weak
        return self
