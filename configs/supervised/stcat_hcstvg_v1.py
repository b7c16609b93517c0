# STCAT on HC-STVG v1, by its authors' recipe.
_base_ = ['../_base_/recipes/stcat_hcstvg.py', '../_base_/datasets/hcstvg_v1.py']

train_dataloader = dict(dataset=dict(source=dict(pipeline=_base_.train_pipeline)))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=_base_.test_pipeline))
