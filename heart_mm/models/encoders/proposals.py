"""Region proposals that need no training, and what any proposer gives."""

from abc import ABC, abstractmethod
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor
from torchvision.ops import nms, roi_align

from heart_mm.errors import InputError
from heart_mm.registry import MODELS

VERSION = 1  # part of the store's keys: raise it with any change to what a proposer gives
MAX_COUNT = 100
OVERLAP = 0.7  # of two proposals, above which the weaker is dropped
THUMBNAIL, CONTEXT = 8, 1.25  # cells in a side, and how far it reaches beyond its box


class Proposer(ABC):
    """A `FrameEncoder` that gives each frame `count` boxes, the likeliest objects first.

    Args:
        side: frames with a longer side are shrunk to it.
    """

    def __init__(self, count: int, side: int) -> None:
        if not 0 < count <= MAX_COUNT or side < 32:
            raise InputError(
                f'A proposer takes a count of 1 to {MAX_COUNT} and a side of 32 or more, '
                f'not {count} and {side}.'
            )
        self.count, self.max_side, self.device = count, side, torch.device('cpu')

    @abstractmethod
    def propose(self, frames: np.ndarray, device: torch.device) -> tuple[Tensor, Tensor]:
        """(T, H, W, 3) RGB to (T, N, C) features and (T, N, 4) normalised corners."""

    @cached_property
    def fingerprint(self) -> str:
        """All that its answers depend on."""
        return repr((type(self).__name__, VERSION, self.count, self.max_side))

    @torch.no_grad()
    def __call__(self, frames: np.ndarray) -> dict[str, np.ndarray]:
        features, boxes = self.propose(frames, self.device)
        return {'features': features.half().cpu().numpy(), 'boxes': boxes.float().cpu().numpy()}

    def best(self, boxes: Tensor, scores: Tensor) -> Tensor:
        """`count` of a frame's boxes. Those that overlap a better one come last."""
        kept, ranked = nms(boxes, scores, OVERLAP), scores.argsort(descending=True, stable=True)
        order = torch.cat([kept, ranked[~torch.isin(ranked, kept)]])
        return boxes[order[torch.arange(self.count, device=order.device) % len(order)]]


def pool(maps: Tensor, boxes: Tensor, cells: int) -> Tensor:
    """(T, C, H, W) and (T, N, 4) normalised coordinates to (T, N, C x cells x cells)."""
    size = boxes.new_tensor([maps.shape[3], maps.shape[2]] * 2)
    return roi_align(maps, list(boxes * size), cells, aligned=True).view(*boxes.shape[:2], -1)


@MODELS.register_module()
class MSERProposals(Proposer):
    """OpenCV's maximally stable regions in each Lab channel, by their contrast with the surround.

    A grid of windows fills up a frame that has too few. A region's 256 features are a thumbnail of
    its colours and edges, which tells plain shapes apart, but not the things of real footage.
    """

    def __init__(self, count: int = 20, side: int = 256) -> None:
        super().__init__(count, side)

    def propose(self, frames: np.ndarray, device: torch.device) -> tuple[Tensor, Tensor]:
        labs = [cv2.cvtColor(frame, cv2.COLOR_RGB2Lab) for frame in frames]
        boxes = torch.stack([self._boxes(lab) for lab in labs])
        colours = torch.from_numpy(frames).permute(0, 3, 1, 2) / 255 - 0.5
        edges = torch.from_numpy(np.stack([_edges(lab) for lab in labs]))[:, None]
        return pool(torch.cat([colours, edges], dim=1), _grown(boxes, CONTEXT), THUMBNAIL), boxes

    def _boxes(self, lab: np.ndarray) -> Tensor:
        height, width, _ = lab.shape
        area, found = height * width, [np.empty((0, 4))]
        finder = cv2.MSER.create(delta=4, min_area=area // 500 + 1, max_area=area // 2 + 1)
        for channel in cv2.split(lab) if min(height, width) >= 3 else ():  # the least it takes
            found.append(np.reshape(finder.detectRegions(channel)[1], (-1, 4)))
        corner, size = np.split(np.concatenate(found) / ((width, height) * 2), 2, axis=1)
        boxes = torch.from_numpy(np.hstack([corner, corner + size])).float()
        scores = _contrast(lab, boxes)
        kept = nms(boxes, scores, OVERLAP)[: 4 * self.count]
        kept = kept[~_are_parts(boxes[kept])]
        scores = torch.cat([scores[kept], -1 - torch.arange(len(WINDOWS))])
        return self.best(torch.cat([boxes[kept], WINDOWS]), scores)


def _windows(cells: int) -> Tensor:
    """Windows of two cells of a grid, one cell apart."""
    corners = torch.cartesian_prod(*[torch.arange(cells - 1, device='cpu')] * 2)
    return torch.cat([corners, corners + 2], dim=1) / cells


WINDOWS = torch.cat([_windows(cells) for cells in (3, 5, 8, 11)])


def _grown(boxes: Tensor, factor: float) -> Tensor:
    margin = (boxes[..., 2:] - boxes[..., :2]) * (factor - 1) / 2
    return boxes + torch.cat([-margin, margin], dim=-1)


def _are_parts(boxes: Tensor) -> Tensor:
    """Which boxes lie inside an earlier one.

    A part, such as a ring's hole, tells of a noun as well as the whole does, so sentences cannot
    teach a model to prefer the whole.
    """
    inner, outer = boxes[:, None], boxes[None]
    is_inside = torch.cat([inner[..., :2] >= outer[..., :2], inner[..., 2:] <= outer[..., 2:]], -1)
    return is_inside.all(dim=-1).tril(diagonal=-1).any(dim=1)


def _contrast(lab: np.ndarray, boxes: Tensor) -> Tensor:
    """How far each box's mean colour lies from both the band's around it and the frame's."""
    table = cv2.integral(lab)
    size = np.array(lab.shape[1::-1] * 2)

    def sums(shares: Tensor) -> tuple[np.ndarray, np.ndarray]:
        x1, y1, x2, y2 = (shares.clamp(0, 1).numpy() * size).round().astype(int).T
        total = table[y2, x2] - table[y1, x2] - table[y2, x1] + table[y1, x1]
        return total, ((x2 - x1) * (y2 - y1))[:, None]

    (inside, area), (around, whole) = sums(boxes), sums(_grown(boxes, 1.5))
    colours, band = inside / area.clip(min=1), (around - inside) / (whole - area).clip(min=1)
    distances = [np.linalg.norm(colours - x, axis=1) for x in (band, lab.mean(axis=(0, 1)))]
    return torch.from_numpy(np.minimum(*distances) * (whole > area)[:, 0]).float()


def _edges(lab: np.ndarray) -> np.ndarray:
    """(H, W): the strength of the colour's gradient, scaled to weigh about as the colours do."""
    slopes = [cv2.Sobel(lab, cv2.CV_32F, dx, 1 - dx) for dx in (0, 1)]
    return np.sqrt(np.square(slopes).sum(axis=(0, 3))) / 850
