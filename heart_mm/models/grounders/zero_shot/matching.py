"""How well each box matches a sentence, from the detector's logits for the sentence's phrases."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torchvision.ops import box_area

from heart_mm.registry import MODELS
from heart_mm.text.phrases import in_every_colour, split_phrases

PART_BOXES = 60  # of each part on each frame
PART_INSIDE, PART_SHARE = 0.7, 0.1  # at least this much of it is in a box, and fills this much
PART_FLOOR = 3.0  # a missing part costs no more logits than this
SURE_LOGIT, SURE_SLOPE = -2.5, 0.1  # past this a box is plainly a detection, and gains slowly


@MODELS.register_module()
@dataclass
class Matcher:
    """Gives two logits for each box: one to choose among a frame's boxes, one to compare frames.

    The second leans on colour, because a close-up of anyone outscores the right person far away.

    Args:
        sentence_weight: of the whole sentence. The rest is its subject's.
        part_weights: in each logit, of finding the sentence's parts inside the box.
        colour_weights: in each logit, of those parts being of their colour and not of another.
    """

    sentence_weight: float = 0.25
    part_weights: tuple[float, float] = (1.0, 0.3)
    colour_weights: tuple[float, float] = (0.5, 1.5)

    @staticmethod
    def queries(sentence: str) -> list[list[str]]:
        """The phrases that each query is the mean of. The first query is the subject.

        The second is the whole sentence. Then each part has two: itself, and itself in any colour.
        """
        subject, parts = split_phrases(sentence)
        return [[subject], [sentence], *(q for x in parts for q in ([x], in_every_colour(x)))]

    def __call__(self, corners: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Two (T, N) from a clip's (T, N, 4) boxes and their (T, N, L) logits for the queries."""
        choice = logits[..., 0].lerp(logits[..., 1], self.sentence_weight)
        similarity = choice.minimum(SURE_LOGIT + SURE_SLOPE * (choice - SURE_LOGIT))
        parts = logits[..., 2:].unflatten(2, (logits.shape[2] // 2 - 1, 2)).unbind(dim=2)
        for part in parts:
            named, any_colour = part.unbind(dim=2)
            seen = _best_inside(corners, named) / len(parts)
            colour = _lead_inside(corners, named, any_colour) / len(parts)
            choice = choice + self.part_weights[0] * seen + self.colour_weights[0] * colour
            similarity = similarity + self.part_weights[1] * seen + self.colour_weights[1] * colour
        return choice, similarity


def _best_inside(corners: Tensor, logits: Tensor) -> Tensor:
    """The best logit of a part inside each box, less that part's best in the whole clip."""
    cells, fits = _parts_inside(corners, logits)
    best = logits.take_along_dim(cells, 1)[:, None]  # (T, 1, P), falling
    return (torch.where(fits, best, best[..., -1:]).amax(dim=2) - best.max()).clamp(min=-PART_FLOOR)


def _lead_inside(corners: Tensor, named: Tensor, any_colour: Tensor) -> Tensor:
    """How far the named colour leads on the parts inside each box. With none, the least lead."""
    cells, fits = _parts_inside(corners, any_colour)
    leads = (named - any_colour).take_along_dim(cells, 1)[:, None]
    confidence = torch.where(fits, 2 * any_colour.take_along_dim(cells, 1)[:, None], -1e4)
    mean = (confidence.softmax(dim=2) * leads).sum(dim=2)
    return torch.where(fits.any(dim=2), mean, leads.amin(dim=2))


def _parts_inside(corners: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """The (T, P) cells that score best as a part, and (T, N, P) whether each is part of a box."""
    cells = logits.topk(min(PART_BOXES, logits.shape[1]), dim=1).indices
    boxes, parts = corners[:, :, None], corners.take_along_dim(cells[..., None], 1)[:, None]
    sides = boxes[..., 2:].minimum(parts[..., 2:]) - boxes[..., :2].maximum(parts[..., :2])
    shared, area = sides.clamp(min=0).prod(dim=3), box_area(parts)
    return cells, (shared > PART_INSIDE * area) & (area > PART_SHARE * box_area(boxes))
