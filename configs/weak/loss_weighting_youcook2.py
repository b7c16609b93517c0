# Zhou et al.'s loss weighting with object interaction.
_base_ = ['contextual_mil_youcook2.py', '../_base_/weak/baselines.py']

model = dict(
    _base_.loss_weighting['model'], nouns=_base_.model.nouns, channels=_base_.model.channels
)
optim_wrapper = _base_.loss_weighting['optim_wrapper']
train_cfg = _base_.loss_weighting['train_cfg']
train_pipeline = [
    dict(step, at_random=True) if step['type'] == 'SampleByClock' else step
    for step in _base_.train_pipeline
]
train_dataloader = dict(dataset=dict(target=dict(pipeline=train_pipeline)))
