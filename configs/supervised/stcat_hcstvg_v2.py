# STCAT on HC-STVG v2. Its authors give no recipe for v2, so this is the one for v1.
_base_ = ['../_base_/recipes/stcat_hcstvg.py', '../_base_/datasets/hcstvg_v2.py']

train_dataloader = dict(dataset=dict(source=dict(pipeline=_base_.train_pipeline)))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=_base_.test_pipeline))
