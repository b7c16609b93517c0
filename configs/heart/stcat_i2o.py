# HEART on STCAT, from VidSTG's indoor videos to its outdoor ones, with the paper's settings.
_base_ = [
    '../_base_/models/heart_stcat.py',
    '../_base_/datasets/i2o.py',
    '../_base_/schedules/heart.py',
    '../_base_/default_runtime.py',
]
