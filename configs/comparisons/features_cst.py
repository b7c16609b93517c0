# Self-training with the source loss and CST.
_base_ = ['../heart/features.py', '../_base_/comparisons.py']

model = _base_.comparisons['cst']
custom_hooks = [dict(_base_.ema_teacher, alpha=None)]
