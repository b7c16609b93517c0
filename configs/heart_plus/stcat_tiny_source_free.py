# stcat_tiny with no source data in adaptation. With --source-checkpoint it needs none at all.
_base_ = 'stcat_tiny.py'

model = dict(afa=None)
train_cfg = dict(source_free=True)
