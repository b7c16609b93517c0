"""How classifiers' methods see tubes: a frame is a sample, and its class is being in the span."""

from typing import NamedTuple, Self

from torch import Tensor

from heart_mm.errors import InputError
from heart_mm.models.features import DomainOutput
from heart_mm.structures.targets import span_mask


class FrameClasses(NamedTuple):
    """The F real frames of one domain's clips, in order."""

    features: Tensor  # (F, D) the encoder's frame tokens
    logits: Tensor  # (F,) of actionness
    inside: Tensor  # (F,) by the true span, or the pseudo span

    @classmethod
    def of(cls, seen: DomainOutput) -> Self:
        if seen.tubes is None:
            raise InputError('MDD and CST need classes on the target. Set model.pseudo_labels.')
        fused, prediction = seen.output.fused, seen.output.prediction
        inside = span_mask(seen.tubes.spans, prediction.frame_mask.shape[1])
        parts = fused.frame_tokens.float(), prediction.actionness_logits[-1], inside
        return cls(*map(fused.layout.pack, parts))
