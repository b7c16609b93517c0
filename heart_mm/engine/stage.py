import copy
import math
from dataclasses import dataclass, field
from typing import Any, Self

from mmengine.config import Config
from mmengine.optim import OptimWrapper, _ParamScheduler

from heart_mm.errors import InputError
from heart_mm.registry import PARAM_SCHEDULERS


@dataclass
class Stage:
    """A part of the run with its own optimiser and schedule. A step is one optimiser step.

    Args:
        epochs: passes over the source in the source stage, and over the target in adaptation.
        steps: the length in steps. If given, it takes the place of `epochs`.
        optim_wrapper: changes to the config's own `optim_wrapper`.
        param_scheduler: MMEngine's schedulers. They count from the start of this stage.
            `dict(type='WarmupLR', share=0.01)` is a linear rise over that share of it.
    """

    name: str
    steps_per_epoch: float
    epochs: float = 0
    steps: int | None = None
    optim_wrapper: dict[str, Any] = field(default_factory=dict)
    param_scheduler: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def from_cfg(cls, name: str, steps_per_epoch: float, cfg: dict[str, Any] | None) -> Self:
        try:
            return cls(name, steps_per_epoch, **(cfg or {}))
        except TypeError as error:
            raise InputError(f'train_cfg.{name} is wrong: {error}.') from None

    @property
    def length(self) -> int:
        return math.ceil(self.epochs * self.steps_per_epoch) if self.steps is None else self.steps

    def optim_wrapper_cfg(self, shared: dict[str, Any]) -> dict[str, Any]:
        cfg = Config(copy.deepcopy(shared))
        cfg.merge_from_dict(copy.deepcopy(self.optim_wrapper))
        return cfg.to_dict()

    def build_schedulers(self, optim_wrapper: OptimWrapper) -> list[_ParamScheduler]:
        schedulers = []
        for cfg in self.param_scheduler:
            if cfg['type'] == 'WarmupLR':
                cfg = self._warmup(cfg['share'])
            by_epoch = cfg.get('by_epoch', True)
            if by_epoch and not cfg.get('convert_to_iter_based'):
                raise InputError(
                    f'{cfg["type"]} in train_cfg.{self.name} would never step. '
                    'Give it by_epoch=False or convert_to_iter_based=True.'
                )
            defaults = {'optimizer': optim_wrapper, 'epoch_length': math.ceil(self.steps_per_epoch)}
            if not by_epoch:  # a shortened stage may end before this scheduler begins
                defaults['end'] = max(self.length, cfg.get('begin', 0) + 1)
            schedulers.append(PARAM_SCHEDULERS.build(copy.deepcopy(cfg), default_args=defaults))
        return schedulers

    def _warmup(self, share: float) -> dict[str, Any]:
        steps = max(2, round(share * self.length))
        return {'type': 'LinearLR', 'start_factor': 1 / steps, 'by_epoch': False, 'end': steps}
