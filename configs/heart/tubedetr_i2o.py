# stcat_i2o with TubeDETR as the base model. Its loss also trains an actionness head.
_base_ = 'stcat_i2o.py'

model = dict(
    grounder=dict(type='TubeDETR', stride=2, loss=dict(weights=dict(giou=2.0), sigma=1.0)),
    # At the weight that suits STCAT, the tiny TubeDETR loses its timing: see docs/method.md.
    gba=dict(weight=1.0),
)

# It reads sentences as written, and is tested in one pass of as many frames as it trains on.
train_pipeline = [step for step in _base_.train_pipeline if step['type'] != 'CleanSentence']
test_pipeline = [
    dict(step, num_frames=64) if step['type'] == 'SampleClip' else step
    for step in _base_.test_pipeline
    if step['type'] != 'CleanSentence'
]

train_dataloader = dict(
    dataset=dict(source=dict(pipeline=train_pipeline), target=dict(pipeline=train_pipeline))
)
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
