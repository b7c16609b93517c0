# Self-training with the source loss and an EMA teacher. It is not in the paper.
_base_ = ['../heart/stcat_tiny.py', '../_base_/comparisons.py']

model = _base_.comparisons['self_training']
custom_hooks = [_base_.ema_teacher]
