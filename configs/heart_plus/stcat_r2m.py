# The default recipe on heart/stcat_r2m's model, data and schedule. It is unmeasured at this size.
_base_ = ['../heart/stcat_r2m.py', '../_base_/models/heart_plus.py']

model = _base_.heart_plus
custom_hooks = [_base_.ema_teacher, dict(type='HealthHook')]

_strong_view = dict(type='StrongView', hue=0.0, grey_prob=0.0)
train_pipeline = [_strong_view if x['type'] == 'StrongView' else x for x in _base_.train_pipeline]
train_dataloader = dict(
    dataset=dict(
        source=dict(pipeline=train_pipeline), target=dict(pipeline=train_pipeline), held_out=160
    )
)
