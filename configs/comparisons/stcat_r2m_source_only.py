# The control: HEART's steps, augmentation and EMA, and nothing of the target.
_base_ = ['../heart/stcat_r2m.py', '../_base_/comparisons.py']

model = _base_.comparisons['no_target']
custom_hooks = [_base_.ema_teacher]
