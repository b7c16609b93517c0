# The default recipe on a miniature STCAT that trains from nothing: minutes on a CPU, no download.
_base_ = ['../heart/stcat_tiny.py', '../_base_/models/heart_plus.py']

model = _base_.heart_plus
custom_hooks = [_base_.ema_teacher, dict(type='HealthHook', checks=4)]

# No flip, hue or greyscale: in an unknown vocabulary, any word may name a side or a colour.
train_pipeline = [
    dict(type='OpenVideo'),
    dict(type='SampleClip', num_frames=12),
    dict(type='DecodeFrames', max_side=48, cache_mb=500),
    dict(type='LoadTube'),
    dict(type='ResizeClip', shape=(48, 48)),
    dict(type='StrongView', hue=0.0, grey_prob=0.0, blur_prob=0.0),
    dict(type='PackTubeInputs'),
]
train_dataloader = dict(
    dataset=dict(
        source=dict(pipeline=train_pipeline),
        target=dict(pipeline=train_pipeline),
        held_out=160,
    )
)

# `heart-mm adapt` sets the clips' size and length from the source, within these bounds.
fit_to_data = dict(box_side=13, stride=8, min_cells=36, max_work=864, frames=(12, 16))
