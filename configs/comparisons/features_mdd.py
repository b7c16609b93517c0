# Self-training with the source loss and MDD.
_base_ = ['../heart/features.py', '../_base_/comparisons.py']

model = _base_.comparisons['mdd']
custom_hooks = [dict(_base_.ema_teacher, alpha=None)]
