"""When the followed object does what the sentence says."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu

from heart_mm.models.grounders.feature_head.cell_encoder import local_mean
from heart_mm.models.grounders.zero_shot.tubes import best_runs
from heart_mm.structures import Span

MEMBERS = 4  # small networks, whose mean varies less from seed to seed than any one
SPAN_SHARE = 0.4  # of the clip's highest actionness. About here the expected tIoU is largest


class Timing(nn.Module):
    def __init__(self, width: int, hidden: int = 32) -> None:
        super().__init__()
        inner = MEMBERS * hidden
        self.inlet = nn.Linear(3 * width + 4, inner)
        self.layers = nn.ModuleList(
            nn.Conv1d(inner, inner, 3, padding=gap, dilation=gap, groups=MEMBERS)
            for gap in (1, 2, 3)
        )
        self.outlet = nn.Conv1d(inner, MEMBERS, 1, groups=MEMBERS)

    def forward(
        self, states: Tensor, places: Tensor, peaks: Tensor, sentences: Tensor, mask: Tensor
    ) -> Tensor:
        """(B, MEMBERS, T) logits.

        Args:
            states, places, peaks: (B, T, D), (B, T, 2) and (B, T, 1): the object's features, its
                place in cells, and how far it stands out.
            sentences: (B, D).
        """
        own = torch.cat([states, places / 4, peaks / 2], dim=2)
        changes, across, down, rise = (own - local_mean(own, mask)).split(
            [states.shape[2], 1, 1, 1], dim=2
        )
        seen = torch.cat([states, changes, across.abs(), down, rise, peaks / 4], dim=2)
        seen = dropout(seen, 0.2, self.training)
        x = self.inlet(torch.cat([seen, sentences[:, None].expand_as(states)], dim=2)).mT
        for layer in self.layers:
            x = x + layer(dropout(gelu(x), 0.1, self.training) * mask[:, None])
        return self.outlet(gelu(x))


def span_of(actionness: np.ndarray, frame_ids: np.ndarray) -> Span:
    """To the frame, from the actionness of key frames."""
    between = np.interp(np.arange(frame_ids[0], frame_ids[-1] + 1), frame_ids, actionness)
    first, last = frame_ids[0] + best_runs(between[None] - SPAN_SHARE * between.max())[0]
    return int(first), int(last)
