# STCAT on VidSTG, by its authors' recipe.
_base_ = ['../_base_/recipes/stcat.py', '../_base_/datasets/vidstg.py']

train_dataloader = dict(dataset=dict(source=dict(pipeline=_base_.train_pipeline)))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=_base_.test_pipeline))
