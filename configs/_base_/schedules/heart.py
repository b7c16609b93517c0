# The paper's optimiser, and STCAT's recipe for VidSTG as the source stage.
optim_wrapper = dict(
    constructor='GroupedOptimWrapperConstructor',
    optimizer=dict(type='AdamW', lr=1e-4, weight_decay=1e-4, fused=True),
    paramwise_cfg=dict(
        custom_keys=dict(backbone=dict(lr_mult=0.1), text_encoder=dict(lr_mult=0.1)),
    ),
    clip_grad=dict(max_norm=0.1),
)

train_cfg = dict(
    type='TwoStageLoop',
    step_size=8,
    source_checkpoint=None,
    source=dict(
        epochs=10,
        optim_wrapper=dict(paramwise_cfg=dict(custom_keys=dict(text_encoder=dict(lr_mult=0.5)))),
        param_scheduler=[
            dict(type='WarmupLR', share=0.01),
            dict(type='MultiStepLR', milestones=[8], gamma=0.1, convert_to_iter_based=True),
        ],
    ),
    adaptation=dict(
        epochs=10,
        param_scheduler=[
            dict(type='MultiStepLR', milestones=[8], gamma=0.1, convert_to_iter_based=True),
        ],
    ),
)

ema_teacher = dict(type='EMATeacherHook', alpha=0.9996, source_alpha=0.9998)
custom_hooks = [ema_teacher, dict(type='MaskedRetrainingHook', resets=1)]
