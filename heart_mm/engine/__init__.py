"""The training loops and their hooks."""

from heart_mm.engine.distributed import AnyDeviceDataParallel
from heart_mm.engine.hooks.checkpoint import LastCheckpointHook
from heart_mm.engine.hooks.ema_teacher import EMATeacherHook
from heart_mm.engine.hooks.health import HealthHook
from heart_mm.engine.hooks.insight import InsightHook
from heart_mm.engine.hooks.masked_retraining import MaskedRetrainingHook
from heart_mm.engine.hooks.progress import ProgressHook
from heart_mm.engine.loops.two_stage import TwoStageLoop
from heart_mm.engine.loops.weak import WeakLoop
from heart_mm.engine.optim.constructor import GroupedOptimWrapperConstructor
from heart_mm.engine.optim.muon import Muon

__all__ = [
    'AnyDeviceDataParallel',
    'EMATeacherHook',
    'GroupedOptimWrapperConstructor',
    'HealthHook',
    'InsightHook',
    'LastCheckpointHook',
    'MaskedRetrainingHook',
    'Muon',
    'ProgressHook',
    'TwoStageLoop',
    'WeakLoop',
]
