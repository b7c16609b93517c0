from typing import Any

from mmengine.optim import DefaultOptimWrapperConstructor
from torch import nn

from heart_mm.errors import InputError
from heart_mm.registry import OPTIM_WRAPPER_CONSTRUCTORS

DEFAULT_GROUP = 'default'


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class GroupedOptimWrapperConstructor(DefaultOptimWrapperConstructor):
    """One parameter group for each of `paramwise_cfg.custom_keys`, and one for the rest.

    MMEngine's default makes a group of every parameter, which defeats a fused optimiser.
    """

    def add_params(self, params: list[dict[str, Any]], module: nn.Module, *_: Any) -> None:  # type: ignore[override]
        if unknown := set(self.paramwise_cfg) - {'custom_keys'}:
            raise InputError(
                f'paramwise_cfg.{unknown.pop()} needs '
                "optim_wrapper.constructor='DefaultOptimWrapperConstructor'."
            )
        custom_keys = self.paramwise_cfg['custom_keys']
        longest_first = sorted(custom_keys, key=len, reverse=True)
        groups: dict[str | None, list[nn.Parameter]] = {key: [] for key in (None, *custom_keys)}
        for name, parameter in module.named_parameters():
            if parameter.requires_grad:
                groups[next((key for key in longest_first if key in name), None)].append(parameter)

        for key, members in groups.items():
            options = dict(custom_keys.get(key, {}))
            options.setdefault('lr', self.base_lr * options.pop('lr_mult', 1.0))
            if 'decay_mult' in options:
                options['weight_decay'] = self.base_wd * options.pop('decay_mult')
            params.append({'params': members, 'name': key or DEFAULT_GROUP, **options})
