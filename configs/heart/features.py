# HEART, the paper's recipe, on a small head over frozen features: minutes on a CPU.
_base_ = [
    '../_base_/models/heart_stcat.py',
    '../_base_/datasets/features.py',
    '../_base_/default_runtime.py',
]

model = dict(
    grounder=dict(
        _delete_=True,
        type='FeatureHead',
        detector=dict(type='PretrainedDetector', name='google/owlvit-base-patch32'),
    ),
    student_view=dict(type='CellView', join_prob=0.25),  # the strong view needs pixels
)

optim_wrapper = dict(
    optimizer=dict(type='Muon', lr=6e-3, weight_decay=0.05), clip_grad=dict(max_norm=2.0)
)
_schedule = [dict(type='WarmupLR', share=0.05, then_decay=True)]
train_cfg = dict(
    type='TwoStageLoop',
    source_checkpoint=None,
    source=dict(steps=600, param_scheduler=_schedule),
    adaptation=dict(
        steps=120, optim_wrapper=dict(optimizer=dict(lr=3e-3)), param_scheduler=_schedule
    ),
)
ema_teacher = dict(type='EMATeacherHook', alpha=0.95, source_alpha=0.98)
custom_hooks = [ema_teacher, dict(type='MaskedRetrainingHook', resets=1)]
default_hooks = dict(insight=dict(samples=12))
val_cfg = val_evaluator = None  # a new target has no labels to validate on
