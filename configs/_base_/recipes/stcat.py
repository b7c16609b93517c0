# STCAT as its authors train it on VidSTG. The teacher is only the average of the weights.
_base_ = ['../models/mdetr.py', '../default_runtime.py']

model = dict(grounder=dict(type='STCAT', loss=dict(type='TubeLoss')))

train_pipeline = [
    dict(type='OpenVideo'),
    dict(type='SampleClip', num_frames=64, crop_prob=0.5),
    dict(type='DecodeFrames'),
    dict(type='LoadTube'),
    dict(type='CleanSentence'),
    dict(type='RandomFlipClip'),
    dict(type='RandomCropClip'),
    dict(type='ResizeClip', short_side=[352, 384, 416, 448]),
    dict(type='PackTubeInputs'),
]
test_pipeline = [
    dict(type='OpenVideo'),
    dict(type='SampleClip', num_frames=128),
    dict(type='DecodeFrames'),
    dict(type='CleanSentence'),
    dict(type='ResizeClip', short_side=448, max_side=720),
    dict(type='PackTubeInputs'),
]

optim_wrapper = dict(
    constructor='GroupedOptimWrapperConstructor',
    optimizer=dict(type='AdamW', lr=1e-4, weight_decay=1e-4, fused=True),
    paramwise_cfg=dict(
        custom_keys=dict(backbone=dict(lr_mult=0.1), text_encoder=dict(lr_mult=0.5)),
    ),
    clip_grad=dict(max_norm=0.1),
)
train_cfg = dict(
    type='TwoStageLoop',
    step_size=8,
    source=dict(
        epochs=10,
        param_scheduler=[
            dict(type='WarmupLR', share=0.01),
            dict(type='MultiStepLR', milestones=[8], gamma=0.1, convert_to_iter_based=True),
        ],
    ),
    adaptation=None,
)
custom_hooks = [dict(type='EMATeacherHook', alpha=0.9998, source_alpha=0.9998)]

val_evaluator = dict(type='TubeMetric', protocol='stcat')
test_evaluator = val_evaluator
