# The oracle for stcat_tiny: the target's own labels take the place of pseudo labels.
_base_ = 'stcat_tiny_source_only.py'

_target = _base_.train_dataloader.dataset.target
train_dataloader = dict(dataset=dict(target=None, labelled_target=_target))
