# HEART without masked retraining.
_base_ = '../heart/stcat_i2o.py'

custom_hooks = [_base_.ema_teacher]
