# TubeDETR as its authors train it: stride 4 at 352 pixels. The teacher is only the average.
_base_ = ['../models/mdetr.py', '../default_runtime.py']

model = dict(
    grounder=dict(
        type='TubeDETR',
        stride=4,
        loss=dict(type='TubeLoss', weights=dict(giou=2.0, actionness=0.0), sigma=1.0),
    )
)

train_pipeline = [
    dict(type='OpenVideo'),
    dict(type='SampleAtRate', fps=5, num_frames=200, crop_prob=0.5),
    dict(type='DecodeFrames'),
    dict(type='LoadTube'),
    dict(type='RandomCropClip', short_sides=[200, 250, 300], side_range=(192, 587)),
    dict(type='ResizeClip', short_side=[224, 256, 288, 320, 352], max_side=587),
    dict(type='PackTubeInputs'),
]
test_pipeline = [
    dict(type='OpenVideo'),
    dict(type='SampleAtRate', fps=5, num_frames=200),
    dict(type='DecodeFrames'),
    dict(type='ResizeClip', short_side=352, max_side=587),
    dict(type='PackTubeInputs'),
]

optim_wrapper = dict(
    constructor='GroupedOptimWrapperConstructor',
    optimizer=dict(type='AdamW', lr=5e-5, weight_decay=1e-4, fused=True),
    paramwise_cfg=dict(
        custom_keys={'backbone': dict(lr_mult=0.2), 'text_encoder.body': dict(lr_mult=1.0)},
    ),
    clip_grad=dict(max_norm=0.1),
)
auto_scale_lr = dict(base_batch_size=16)
train_cfg = dict(
    type='TwoStageLoop',
    step_size=16,
    source=dict(
        epochs=10,
        param_scheduler=[
            dict(type='WarmupLR', share=0.01, then_decay=True, groups=['text_encoder.body']),
            dict(
                type='StepLR',
                step_size=10,
                gamma=0.1,
                convert_to_iter_based=True,
                groups=['default', 'backbone'],
            ),
        ],
    ),
    adaptation=None,
)
custom_hooks = [dict(type='EMATeacherHook', alpha=0.9998, source_alpha=0.9998)]

val_evaluator = dict(type='TubeMetric', protocol='tubedetr')
test_evaluator = val_evaluator
