"""The baseline: this code with its speed options off.

`python -m benchmarks.speed.plain ARGUMENTS` is `heart-mm ARGUMENTS` under it.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from heart_mm.cli.main import main
from heart_mm.io.video import Video
from heart_mm.models import precision
from heart_mm.models.layers.backbones import FrozenNormResNet
from heart_mm.models.layers.dropout import Dropout
from heart_mm.structures import Record


def switch_off() -> None:
    read = Video.read

    def read_everything(video: Video, ids: Sequence[int], max_side: int | None = None) -> Any:
        frames, shape = read(video, range(len(video)), max_side)
        return frames[np.asarray(ids)], shape

    def torchvision_pass(backbone: FrozenNormResNet, frames: Tensor) -> Tensor:
        x = frames.contiguous()
        for layer in list(backbone.body.children())[:-1]:
            x = layer(x)
        return x

    for owner, name, plain in [
        (precision, 'has_fast_bfloat16', lambda device: False),
        (FrozenNormResNet, 'forward', torchvision_pass),
        (Dropout, 'draws_for', lambda dropout, x: False),
        (Video, 'read', read_everything),
        (Record, 'clip', property(lambda record: record.id)),  # no two sentences share one
    ]:
        setattr(owner, name, plain)


if __name__ == '__main__':
    switch_off()
    sys.exit(main())
