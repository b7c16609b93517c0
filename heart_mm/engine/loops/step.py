"""One optimiser step, which is left out if any process meets a value that is not finite."""

from typing import Any

import torch
from mmengine.dist import all_reduce
from mmengine.runner import Runner
from torch import Tensor

from heart_mm.engine.loops.step_batches import StepBatches
from heart_mm.errors import InputError
from heart_mm.models.memory import TO_TRAIN, explaining_memory

GRADIENT = 'the gradient'


class GuardedSteps:
    """`max_skipped` such steps in a row stop the run."""

    def __init__(self, max_skipped: int) -> None:
        self.max_skipped, self._in_a_row = max_skipped, 0

    def take(self, runner: Runner, batches: StepBatches) -> dict[str, Tensor]:
        """The step's finite values for the log, as means over its batches and the processes."""
        model, wrapper, logs = runner.train_loop.model, runner.optim_wrapper, []
        with explaining_memory(TO_TRAIN):
            extras: list[dict[str, Any]] = [{}] * len(batches)
            if hasattr(model, 'plan_step'):
                with wrapper.optim_context(runner.model):
                    extras = [{'plan': plan} for plan in model.plan_step(batches)]
            for batch, extra in zip(batches, extras, strict=True):
                with wrapper.optim_context(runner.model):
                    losses = runner.model(**batch, **extra, mode='loss')
                loss, log = model.parse_losses(losses)
                wrapper.backward(wrapper.scale_loss(loss))
                logs.append(torch.stack([value.detach().float() for value in log.values()]))

            named = [(name, p.grad) for name, p in model.named_parameters() if p.grad is not None]
            size = torch.nn.utils.get_total_norm([gradient for _, gradient in named])
            values = torch.cat([torch.stack(logs).mean(dim=0), size[None]])
            all_reduce(values, 'mean')
            means = dict(zip([*log, GRADIENT], values.cpu(), strict=True))  # the one wait

            wrong = [key for key, value in means.items() if not value.isfinite()]
            terms = [key for key in wrong if key.startswith('loss_')]
            # float16's scaler overflows on purpose, and leaves out such a step by itself.
            if terms or (GRADIENT in wrong and not _is_scaled(wrapper)):
                first = next((name for name, x in named if not x.isfinite().all()), 'the whole')
                self._skip(runner, ', '.join(terms) or f'{GRADIENT} of {first}')
            else:
                wrapper.step()
                self._in_a_row = 0
            wrapper.zero_grad()
        return {key: value for key, value in means.items() if key not in (*wrong, GRADIENT)}

    def _skip(self, runner: Runner, culprit: str) -> None:
        self._in_a_row += 1
        found = f'Step {runner.iter + 1} is skipped. Not finite: {culprit}.'
        if self._in_a_row >= self.max_skipped:
            raise InputError(
                f'{found} That makes {self._in_a_row} in a row (train_cfg.max_skipped). Lower the '
                "learning rate or that term's weight in a new run, with last.pth as its load_from."
            )
        runner.logger.warning(found)


def _is_scaled(wrapper: Any) -> bool:
    return hasattr(wrapper, 'loss_scaler') and wrapper.loss_scaler.is_enabled()
