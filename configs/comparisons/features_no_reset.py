# HEART without masked retraining.
_base_ = '../heart/features.py'

custom_hooks = [_base_.ema_teacher]
