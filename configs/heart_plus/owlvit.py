# The default recipe on the pretrained detector. `heart-mm adapt` runs it when given no model.
_base_ = ['../heart/owlvit.py', '../_base_/models/heart_plus.py']

_view = dict(pace=1.0)  # the detector reads each frame alone, so pace would teach it nothing
model = dict(_base_.heart_plus, student_view=dict(_view, type='StudentView'), afa=None)
custom_hooks = [
    _base_.custom_hooks[0],
    dict(type='HealthHook', checks=2, view=_view, tolerance=0.0),
]

_pipeline = _base_.train_pipeline
_pipeline[-2] = dict(type='StrongView', hue=0.0, grey_prob=0.0)
train_dataloader = dict(
    dataset=dict(source=dict(pipeline=_pipeline), target=dict(pipeline=_pipeline), held_out=40)
)
train_cfg = dict(adaptation=dict(steps=60))
default_hooks = dict(checkpoint=dict(interval=30))
