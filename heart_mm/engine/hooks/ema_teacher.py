from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from heart_mm.errors import InputError
from heart_mm.registry import HOOKS
from heart_mm.structures.data_sample import TARGET


@HOOKS.register_module()
class EMATeacherHook(Hook):
    """After each optimiser step, teacher = alpha x teacher + (1 - alpha) x student.

    `alpha` weighs the teacher: it is 1 minus the `momentum` of MMEngine and MMDetection.

    Args:
        alpha: in adaptation. With None the teacher stays as it is, and the student is scored.
        source_alpha: in the source stage, where the teacher is the base model's own average. It
            starts low and rises to this, so that a short stage does not keep its random start.
        needs_labels: the teacher also stays as it is if adaptation draws no labelled clips. Nothing
            would then hold the size of boxes, and a teacher that follows its student drifts.
    """

    def __init__(
        self, alpha: float | None, source_alpha: float = 0.0, needs_labels: bool = True
    ) -> None:
        if not (0 <= (alpha or 0) <= 1 and 0 <= source_alpha <= 1):
            raise InputError('The alphas of EMATeacherHook lie between 0 and 1, such as 0.9996.')
        self.alpha, self.source_alpha, self.needs_labels = alpha, source_alpha, needs_labels

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        loop = runner.train_loop
        rising = loop.stage_step / (loop.stage_step + 10)
        alpha = self.alpha if loop.adapting else min(self.source_alpha, rising)
        is_adrift = loop.adapting and self.needs_labels and loop.domains == [TARGET]
        if alpha is not None and not is_adrift:
            loop.model.update_teacher(alpha)
