"""How well each box matches a sentence, from the detector's logits for the sentence's phrases."""

from dataclasses import dataclass

from array_api_compat import array_namespace

from heart_mm.structures.arrays import Array, area, shared_area
from heart_mm.text.phrases import in_every_colour, split_phrases

PART_BOXES = 60  # of each part on each frame
PART_INSIDE, PART_SHARE = 0.7, 0.1  # at least this much of it is in a box, and fills this much
PART_FLOOR = 3.0  # a missing part costs no more logits than this
SURE_LOGIT, SURE_SLOPE = -2.5, 0.1  # past this a box is plainly a detection, and gains slowly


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

    def __call__(self, corners: Array, logits: Array) -> tuple[Array, Array]:
        """Two (..., T, N) from clips' (..., T, N, 4) boxes and (..., T, N, L) logits of queries.

        It trains on tensors, and searches stored footage on NumPy's arrays.
        """
        xp = array_namespace(logits)
        choice = logits[..., 0] + self.sentence_weight * (logits[..., 1] - logits[..., 0])
        similarity = xp.minimum(choice, SURE_LOGIT + SURE_SLOPE * (choice - SURE_LOGIT))
        parts = range(2, logits.shape[-1], 2)
        holds = xp.astype(_holds(corners), logits.dtype) if parts else None
        for part in parts:
            named, any_colour = logits[..., part], logits[..., part + 1]
            seen = _best_inside(holds, named) / len(parts)
            colour = _lead_inside(holds, named, any_colour) / len(parts)
            choice = choice + self.part_weights[0] * seen + self.colour_weights[0] * colour
            similarity = similarity + self.part_weights[1] * seen + self.colour_weights[1] * colour
        return choice, similarity


def _holds(corners: Array) -> Array:
    """(..., N, N): whether the second box could be a part of the first."""
    own, parts = area(corners)[..., :, None], area(corners)[..., None, :]
    return (shared_area(corners, corners) > PART_INSIDE * parts) & (parts > PART_SHARE * own)


def _least_of_parts(logits: Array) -> Array:
    """(..., 1): the lowest logit that counts as a part's on each frame."""
    return array_namespace(logits).sort(logits, axis=-1)[..., -PART_BOXES:][..., :1]


def _best_inside(holds: Array, logits: Array) -> Array:
    """The best logit of a part inside each box, less that part's best in the whole clip."""
    xp, least = array_namespace(logits), _least_of_parts(logits)
    best = least + xp.max(holds * (logits - least).clip(min=0)[..., None, :], axis=-1)
    return (best - xp.max(logits, axis=(-2, -1), keepdims=True)).clip(min=-PART_FLOOR)


def _lead_inside(holds: Array, named: Array, any_colour: Array) -> Array:
    """How far the named colour leads on the parts inside each box. With none, the least lead."""
    xp, leads = array_namespace(named), named - any_colour
    is_part = any_colour >= _least_of_parts(any_colour)
    below_best = any_colour - xp.max(any_colour, axis=-1, keepdims=True)
    confidence = xp.exp((2 * below_best).clip(min=-40)) * is_part
    sums = holds @ xp.stack([confidence * leads, confidence], axis=-1)
    is_found = sums[..., 1] > 0
    least = xp.min(xp.where(is_part, leads, xp.inf), axis=-1, keepdims=True)
    return xp.where(is_found, sums[..., 0] / xp.where(is_found, sums[..., 1], 1.0), least)
