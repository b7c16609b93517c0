# stcat_tiny with the labels of ten more target videos.
_base_ = 'stcat_tiny.py'

_target = _base_.train_dataloader.dataset.target
train_dataloader = dict(dataset=dict(labelled_target=dict(_target, split='few', videos=10)))
