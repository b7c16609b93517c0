# HEART without masked retraining.
_base_ = '../heart/stcat_tiny.py'

custom_hooks = [_base_.ema_teacher]
