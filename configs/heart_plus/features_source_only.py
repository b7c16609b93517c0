# The control for features: the same steps, views and EMA, and nothing of the target.
_base_ = 'features.py'

model = dict(pseudo_labels=None)
custom_hooks = [_base_.ema_teacher]
