# The oracle for features: the target's own labels take the place of pseudo labels.
_base_ = 'features_source_only.py'

_target = _base_.train_dataloader.dataset.target
train_dataloader = dict(dataset=dict(target=None, labelled_target=_target))
