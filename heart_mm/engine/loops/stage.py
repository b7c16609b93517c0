import copy
import math
from dataclasses import dataclass, field
from typing import Any, Self

from mmengine.config import Config
from mmengine.optim import OptimWrapper, _ParamScheduler

from heart_mm.engine.optim.constructor import DEFAULT_GROUP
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
            `dict(type='WarmupLR', share=0.01)` is a linear rise over that share of it, and
            with `then_decay=True` a linear fall to 0 over the rest. Any of them takes `groups`:
            the keys of `paramwise_cfg.custom_keys` that it acts on, and 'default' for the rest.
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
        for cfg in [*self._spelt_out(given) for given in self.param_scheduler]:
            by_epoch = cfg.get('by_epoch', True)
            if by_epoch and not cfg.get('convert_to_iter_based'):
                raise InputError(
                    f'{cfg["type"]} in train_cfg.{self.name} would never step. '
                    'Give it by_epoch=False or convert_to_iter_based=True.'
                )
            defaults = {'optimizer': optim_wrapper, 'epoch_length': math.ceil(self.steps_per_epoch)}
            if not by_epoch:  # a shortened stage may end before this scheduler begins
                defaults['end'] = max(self.length, cfg.get('begin', 0) + 1)
            cfg = copy.deepcopy(cfg)
            if groups := cfg.pop('groups', None):
                cfg['type'] = _acting_on(groups, cfg['type'], optim_wrapper)
            schedulers.append(PARAM_SCHEDULERS.build(cfg, default_args=defaults))
        return schedulers

    def _spelt_out(self, cfg: dict[str, Any]) -> list[dict[str, Any]]:
        if cfg['type'] != 'WarmupLR':
            return [cfg]
        steps = max(2, round(cfg['share'] * self.length))
        linear = {'type': 'LinearLR', 'by_epoch': False, 'groups': cfg.get('groups')}
        rise = linear | {'start_factor': 1 / steps, 'end': steps}
        end = max(self.length, steps + 1) + 1
        fall = linear | {'start_factor': 1.0, 'end_factor': 0.0, 'begin': steps, 'end': end}
        return [rise, fall] if cfg.get('then_decay') else [rise]


def _acting_on(groups: list[str], scheduler: str, optim_wrapper: OptimWrapper) -> type:
    """A kind of `scheduler` that leaves the other parameter groups as they are."""
    names = [group.get('name', DEFAULT_GROUP) for group in optim_wrapper.param_groups]
    if unknown := set(groups) - set(names):
        raise InputError(f'{scheduler} names no group {unknown.pop()!r}. Use {sorted({*names})}.')

    class Restricted(PARAM_SCHEDULERS.get(scheduler)):  # type: ignore[misc]
        def _get_value(self) -> list[float]:
            parts = zip(names, super()._get_value(), self.optimizer.param_groups, strict=True)
            return [new if name in groups else old[self.param_name] for name, new, old in parts]

    return Restricted
