# HEART on real footage within a CPU's reach: pretrained ResNet-18 and DistilRoBERTa.
_base_ = [
    '../_base_/models/heart_stcat.py',
    '../_base_/datasets/tube_files.py',
    '../_base_/default_runtime.py',
]

model = dict(
    grounder=dict(
        pretrained=None,
        backbone=dict(depth=18, pretrained='timm/resnet18.a1_in1k'),
        text_encoder=dict(name='distilbert/distilroberta-base'),
        width=128,
        hidden=256,
        encoder_layers=2,
        decoder_layers=2,
        dropout=0.0,
        head_dropout=0.0,
        loss=dict(weights=dict(cell_attention=2.0), sigma=1.0),
    ),
)

optim_wrapper = dict(
    constructor='GroupedOptimWrapperConstructor',
    optimizer=dict(type='AdamW', lr=5e-4, weight_decay=1e-4, fused=True),
    paramwise_cfg=dict(
        custom_keys={'backbone': dict(lr_mult=0.1), 'text_encoder.body': dict(lr_mult=0.02)},
    ),
    clip_grad=dict(max_norm=1.0),
)
auto_scale_lr = dict(base_batch_size=4)
train_cfg = dict(
    type='TwoStageLoop',
    source_checkpoint=None,
    source=dict(
        steps=500,
        param_scheduler=[
            dict(type='WarmupLR', share=0.05),
            dict(type='CosineAnnealingLR', by_epoch=False, eta_min_ratio=0.1),
        ],
    ),
    adaptation=dict(steps=100, optim_wrapper=dict(optimizer=dict(lr=1e-4))),
)
ema_teacher = dict(type='EMATeacherHook', alpha=0.95, source_alpha=0.95)
custom_hooks = [ema_teacher, dict(type='MaskedRetrainingHook', resets=1)]
default_hooks = dict(logger=dict(interval=20), checkpoint=dict(interval=100))

val_cfg = val_evaluator = None  # a new target has no labels to validate on
