"""Importing this registers every model and every part of one."""

from heart_mm.models import *  # noqa: F403
from heart_mm.models import Linker, Matcher
from heart_mm.models.weak import *  # noqa: F403
from heart_mm.registry import MODELS

for part in (Linker, Matcher):  # their own modules do without the registry, which imports torch
    MODELS.register_module(module=part)
