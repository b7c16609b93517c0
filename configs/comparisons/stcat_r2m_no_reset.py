# HEART without masked retraining.
_base_ = '../heart/stcat_r2m.py'

custom_hooks = [_base_.ema_teacher]
