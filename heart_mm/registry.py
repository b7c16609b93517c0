"""The registries of the `heart_mm` scope. A config loads the plugin by importing this module.

They are children of MMEngine's roots, not of MMAction2's, whose `models` package does not import
beside current transformers. MMAction2's parts are reached by prefix: `mmaction.DecordInit`.
"""

from mmengine import registry as roots
from mmengine.registry import Registry

from heart_mm import compat

compat.require_opencv()
compat.allow_runner_checkpoints()


def _child(parent: Registry, *modules: str) -> Registry:
    locations = [f'heart_mm.{module}' for module in modules or ('registry',)]
    return Registry(parent.name, parent=parent, scope='heart_mm', locations=locations)


DATASETS = _child(roots.DATASETS, 'datasets.tube_datasets', 'datasets.domain_pair')
TRANSFORMS = _child(roots.TRANSFORMS, 'datasets.transforms')
MODELS = _child(roots.MODELS, 'models')
METRICS = _child(roots.METRICS, 'evaluation.metrics')
LOOPS = _child(roots.LOOPS, 'engine')
HOOKS = _child(roots.HOOKS, 'engine')
OPTIM_WRAPPER_CONSTRUCTORS = _child(roots.OPTIM_WRAPPER_CONSTRUCTORS, 'engine')

# The runner warns about every registry that the default scope lacks.
DATA_SAMPLERS = _child(roots.DATA_SAMPLERS)
EVALUATOR = _child(roots.EVALUATOR)
FUNCTIONS = _child(roots.FUNCTIONS)
LOG_PROCESSORS = _child(roots.LOG_PROCESSORS)
MODEL_WRAPPERS = _child(roots.MODEL_WRAPPERS)
OPTIMIZERS = _child(roots.OPTIMIZERS)
OPTIM_WRAPPERS = _child(roots.OPTIM_WRAPPERS)
PARAM_SCHEDULERS = _child(roots.PARAM_SCHEDULERS)
VISBACKENDS = _child(roots.VISBACKENDS)
VISUALIZERS = _child(roots.VISUALIZERS)
