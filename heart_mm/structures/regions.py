from dataclasses import dataclass

import numpy as np
from torch import Tensor


@dataclass
class Regions:
    """The region proposals of one clip: N in each of its T sampled frames."""

    features: Tensor  # (T, N, C) float16
    boxes: np.ndarray  # (T, N, 4) normalised corners
    # (T,) false on a frame that was added only because a true box stands on it. A span must not
    # be read from those, since they give the true one away.
    is_regular: np.ndarray
