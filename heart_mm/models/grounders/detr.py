from collections.abc import Sequence
from typing import Any

from mmengine.logging import print_log
from torch import Tensor, nn

from heart_mm.errors import InputError
from heart_mm.models.features import FrameFeatures, Tokens
from heart_mm.models.files.released.mdetr import SETTING, read_mdetr
from heart_mm.models.files.weights import mismatched_keys
from heart_mm.models.grounders.base import Grounder
from heart_mm.models.layers.text import TextEncoder
from heart_mm.models.layers.visual import VisualEncoder


class DetrGrounder(Grounder):
    """What MDETR's descendants share: its three encoders, and a start from its weights.

    Args:
        pretrained: MDETR's checkpoint, as a path or a URL. It takes the place of the backbone's
            and the text encoder's own pretrained weights.
        with_cp: activation checkpointing of the cross-modal encoder and of a `FrozenNormResNet`.
        kwargs: those of `Grounder`.
    """

    cross_encoder: nn.Module

    def __init__(
        self,
        backbone: dict[str, Any],
        text_encoder: dict[str, Any],
        width: int,
        dropout: float,
        pretrained: str | None = None,
        with_cp: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(width, **kwargs)
        self.pretrained, self.with_cp = pretrained, with_cp
        self.visual_encoder = VisualEncoder(backbone, width)
        self.visual_encoder.backbone.with_cp = with_cp
        self.text_encoder = TextEncoder(text_encoder, width, dropout)

    def encode_frames(self, clips: Sequence[Tensor]) -> FrameFeatures:
        return self.visual_encoder(clips)

    def encode_text(self, sentences: Sequence[str]) -> Tokens:
        return self.text_encoder(self.text_encoder.body.tokenize(sentences))

    def encoders(self) -> dict[str, nn.Module]:
        return {
            'visual': self.visual_encoder,
            'text': self.text_encoder,
            'cross_modal': self.cross_encoder,
        }

    def rename_mdetr(self, key: str) -> str | None:
        """Our name for a weight that `read_mdetr` gives, or None if this model does not use it."""
        return key

    def init_weights(self) -> None:
        if self.pretrained is None:
            super().init_weights()
            return
        renamed = ((self.rename_mdetr(k), x) for k, x in read_mdetr(self.pretrained).items())
        start, own = {key: x for key, x in renamed if key}, self.state_dict()
        encoders = {key for key in own if key.startswith(('visual_encoder.', 'text_encoder.'))}
        if wrong := mismatched_keys(
            {key: own[key] for key in encoders | own.keys() & start.keys()}, start
        ):
            raise InputError(
                f'{self.pretrained} does not fit this model, as at {wrong[0]}. '
                f"Keep MDETR's sizes, or set {SETTING}=None."
            )
        self.load_state_dict(start, strict=False)
        print_log(f'{len(start)} of {len(own)} tensors start from {self.pretrained}', 'current')
