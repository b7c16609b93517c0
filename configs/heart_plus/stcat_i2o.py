# The default recipe on heart/stcat_i2o's model, data and schedule. It is unmeasured at this size.
_base_ = ['../heart/stcat_i2o.py', '../_base_/models/heart_plus.py']

model = _base_.heart_plus
custom_hooks = [_base_.custom_hooks[0], dict(type='HealthHook')]

_pipeline = _base_.train_pipeline
_pipeline[-2] = dict(type='StrongView', hue=0.0, grey_prob=0.0)
train_dataloader = dict(
    dataset=dict(source=dict(pipeline=_pipeline), target=dict(pipeline=_pipeline), held_out=160)
)
