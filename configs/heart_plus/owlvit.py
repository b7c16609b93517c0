# The default recipe on the pretrained detector. `heart-mm adapt` runs it when given no model.
_base_ = ['../heart/owlvit.py', '../_base_/models/heart_plus.py']

_view = dict(pace=1.0)  # the detector reads each frame alone, so pace would teach it nothing
model = dict(_base_.heart_plus, student_view=dict(_view, type='StudentView'), afa=None)
custom_hooks = [
    _base_.ema_teacher,
    dict(type='HealthHook', checks=2, view=_view, tolerance=0.0, whole_clips=False),
]

_strong_view = dict(type='StrongView', hue=0.0, grey_prob=0.0)
train_pipeline = [_strong_view if x['type'] == 'StrongView' else x for x in _base_.train_pipeline]
train_dataloader = dict(
    dataset=dict(
        source=dict(pipeline=train_pipeline), target=dict(pipeline=train_pipeline), held_out=40
    )
)
train_cfg = dict(adaptation=dict(steps=60))
default_hooks = dict(checkpoint=dict(interval=30))
