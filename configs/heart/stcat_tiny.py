# HEART on a miniature STCAT and generated videos: minutes on a CPU, with no download.
_base_ = [
    '../_base_/models/heart_stcat.py',
    '../_base_/datasets/shapes.py',
    '../_base_/default_runtime.py',
]

model = dict(
    grounder=dict(
        pretrained=None,
        backbone=dict(_delete_=True, type='SmallConvNet', channels=(16, 32, 64)),
        text_encoder=dict(_delete_=True, type='WordEncoder', channels=64),
        width=64,
        heads=4,
        hidden=128,
        encoder_layers=2,
        decoder_layers=2,
        dropout=0.0,
        head_dropout=0.0,
        # No GIoU: it favours large boxes, and self-training compounds that.
        loss=dict(weights=dict(l1=20.0, giou=0.0, boundary=2.0, cell_attention=2.0), sigma=1.0),
        passes=2,
        precision='float32',
    ),
    # Set on the validation split. At 0.6 this confident model keeps every label.
    pseudo_labels=dict(tau=0.9),
    # At 1 the encoders barely feel the discriminators beside the supervised gradient.
    afa=dict(reversal=40.0),
)

optim_wrapper = dict(
    optimizer=dict(type='Muon', lr=8e-3, weight_decay=1e-4),
    clip_grad=dict(max_norm=1.0),
)
train_cfg = dict(
    type='TwoStageLoop',
    source_checkpoint=None,
    source=dict(
        steps=1200,
        param_scheduler=[
            dict(type='WarmupLR', share=0.05),
            dict(type='CosineAnnealingLR', by_epoch=False, eta_min_ratio=0.1),
        ],
    ),
    adaptation=dict(
        steps=500,
        optim_wrapper=dict(optimizer=dict(lr=3e-3)),
        param_scheduler=[dict(type='CosineAnnealingLR', by_epoch=False, eta_min_ratio=0.05)],
    ),
)
ema_teacher = dict(type='EMATeacherHook', alpha=0.98, source_alpha=0.99)
custom_hooks = [ema_teacher, dict(type='MaskedRetrainingHook', resets=1)]
default_hooks = dict(checkpoint=dict(interval=250))
