"""The registries of the `heart_mm` scope. A config loads the plugin by importing this module.

They are children of MMEngine's roots, not of MMAction2's, whose `models` package does not import
beside current transformers. MMAction2's parts are reached by prefix: `mmaction.DecordInit`.
"""

from annotationlib import Format
from collections.abc import Callable
from inspect import Signature, signature
from typing import Any

from mmengine import registry as roots
from mmengine.registry import Registry

from heart_mm import compat
from heart_mm.errors import InputError

compat.apply()


def signature_of(part: Callable[..., Any]) -> Signature:
    """Its annotations stay unevaluated: they may name lazy imports, or ones for typing alone."""
    return signature(part, annotation_format=Format.STRING)


def _checked(build: Callable[..., Any]) -> Callable[..., Any]:
    """Report a misspelt type or setting in a config as the user's mistake that it is."""

    def checked_build(cfg: Any, registry: Registry, default_args: Any = None) -> Any:
        name = cfg.get('type') if isinstance(cfg, dict) and '_scope_' not in cfg else None
        if isinstance(name, str):
            part = registry.get(name)
            if part is None:
                raise InputError(f'The config names an unknown {registry.name}, {name!r}.')
            try:
                settings = {**(default_args or {}), **cfg}
                signature_of(part).bind(**{k: v for k, v in settings.items() if k != 'type'})
            except TypeError as error:
                raise InputError(f'The config of {name} is wrong: {error}.') from None
        return build(cfg, registry=registry, default_args=default_args)

    return checked_build


def _child(parent: Registry, *modules: str) -> Registry:
    locations = [f'heart_mm.{module}' for module in modules or ('registry',)]
    build = _checked(parent.build_func) if modules else None
    return Registry(parent.name, build, parent, scope='heart_mm', locations=locations)


DATASETS = _child(
    roots.DATASETS, 'datasets.tube_datasets', 'datasets.object_datasets', 'datasets.domain_pair'
)
DATA_SAMPLERS = _child(roots.DATA_SAMPLERS, 'datasets.clip_batches')
TRANSFORMS = _child(roots.TRANSFORMS, 'datasets.transforms')
MODELS = _child(roots.MODELS, 'models.registered')
METRICS = _child(roots.METRICS, 'evaluation.metrics')
LOOPS = _child(roots.LOOPS, 'engine')
HOOKS = _child(roots.HOOKS, 'engine', 'visualization.visualizer')
VISUALIZERS = _child(roots.VISUALIZERS, 'visualization.visualizer')
MODEL_WRAPPERS = _child(roots.MODEL_WRAPPERS, 'engine')
OPTIMIZERS = _child(roots.OPTIMIZERS, 'engine')
OPTIM_WRAPPER_CONSTRUCTORS = _child(roots.OPTIM_WRAPPER_CONSTRUCTORS, 'engine')

# The runner warns about every registry that the default scope lacks.
EVALUATOR = _child(roots.EVALUATOR)
FUNCTIONS = _child(roots.FUNCTIONS)
LOG_PROCESSORS = _child(roots.LOG_PROCESSORS)
OPTIM_WRAPPERS = _child(roots.OPTIM_WRAPPERS)
PARAM_SCHEDULERS = _child(roots.PARAM_SCHEDULERS)
VISBACKENDS = _child(roots.VISBACKENDS)
