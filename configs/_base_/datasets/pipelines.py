# The paper's input: 64 frames with a short side of 224. Testing makes two passes of 64.
_base_ = 'loaders.py'

train_pipeline = [
    dict(type='OpenVideo'),
    dict(type='SampleClip', num_frames=64, crop_prob=0.5),
    dict(type='DecodeFrames'),
    dict(type='LoadTube'),
    dict(type='CleanSentence'),
    dict(type='RandomFlipClip'),
    dict(type='RandomCropClip'),
    dict(type='ResizeClip', short_side=224),
    dict(type='StrongView', keep_named_colours=False),  # the paper makes no such exception
    dict(type='PackTubeInputs'),
]
test_pipeline = [
    dict(type='OpenVideo'),
    dict(type='SampleClip', num_frames=128),
    dict(type='DecodeFrames'),
    dict(type='CleanSentence'),
    dict(type='ResizeClip', short_side=224),
    dict(type='PackTubeInputs'),
]

train_dataloader = dict(
    dataset=dict(source=dict(pipeline=train_pipeline), target=dict(pipeline=train_pipeline))
)
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
