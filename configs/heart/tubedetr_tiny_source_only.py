# The control for tubedetr_tiny: the same steps, augmentation and EMA, and nothing of the target.
_base_ = 'tubedetr_tiny.py'

model = dict(pseudo_labels=None, afa=None, gba=None)
custom_hooks = [_base_.ema_teacher]
