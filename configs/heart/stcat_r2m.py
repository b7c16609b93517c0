# HEART on STCAT, from VidSTG to HC-STVG's films, with the paper's settings.
_base_ = [
    '../_base_/models/heart_stcat.py',
    '../_base_/datasets/r2m.py',
    '../_base_/schedules/heart.py',
    '../_base_/default_runtime.py',
]

train_cfg = dict(
    adaptation=dict(
        epochs=90,
        param_scheduler=[
            dict(type='MultiStepLR', milestones=[50], gamma=0.1, convert_to_iter_based=True),
        ],
    ),
)
