"""A score for a model that needs no labels."""

from collections.abc import Sequence

import torch
from torch import Tensor

from heart_mm.models.adaptation.student_view import StudentView
from heart_mm.models.grounders.base import Grounder
from heart_mm.models.grounders.spans import read_targets


@torch.no_grad()
def self_consistency(
    model: Grounder,
    clips: Sequence[Tensor],
    sentences: Sequence[str],
    negative_queries: Sequence[str],
    view: StudentView,
) -> tuple[Tensor, Tensor]:
    """Each sample's score, and the share of its clip that the answer covers.

    A right answer follows its object into another view, and changes with the sentence. The score is
    the vIoU of the first kind less that of the second, so one answer to everything earns nothing.
    """
    output = model.run(clips, sentences)
    answers = read_targets(output.prediction)
    with model.autocast():
        misled = model.decode(model.fuse(output.frames, model.encode_text(negative_queries)))
    shown, moved = view(clips, answers)
    again = read_targets(model.run(shown, sentences).prediction)

    scores = again.overlap(moved) - answers.overlap(read_targets(misled))
    return scores, answers.shares(output.prediction.frame_mask)
