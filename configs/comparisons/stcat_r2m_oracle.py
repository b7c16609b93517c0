# The oracle: the target's own labels take the place of pseudo labels.
_base_ = ['../heart/stcat_r2m.py', '../_base_/comparisons.py']

model = _base_.comparisons['no_target']
custom_hooks = [_base_.ema_teacher]
_target = _base_.train_dataloader.dataset.target
train_dataloader = dict(dataset=dict(target=None, labelled_target=_target))
