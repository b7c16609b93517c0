# Self-training: the source model labels the target, and only those labels train.
_base_ = ['../heart/features.py', '../_base_/comparisons.py']

model = _base_.comparisons['self_training']
train_cfg = dict(source_free=True)
custom_hooks = [dict(_base_.ema_teacher, alpha=None)]
