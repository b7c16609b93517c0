# Your own tube files, at a size that a CPU can train on.
train_pipeline = [
    dict(type='OpenVideo'),
    dict(type='SampleClip', num_frames=8, crop_prob=0.5),
    dict(type='DecodeFrames'),
    dict(type='LoadTube'),
    dict(type='RandomFlipClip'),
    dict(type='RandomCropClip'),
    dict(type='ResizeClip', short_side=128, max_side=224),
    dict(type='StrongView', blur_sigma=(0.1, 1.0)),
    dict(type='PackTubeInputs'),
]
test_pipeline = [
    dict(type='OpenVideo'),
    dict(type='SampleClip', num_frames=16),
    dict(type='DecodeFrames'),
    dict(type='ResizeClip', short_side=128, max_side=224),
    dict(type='PackTubeInputs'),
]

train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    dataset=dict(
        type='DomainPair',
        source=dict(type='TubeFileDataset', ann_file='source.jsonl', pipeline=train_pipeline),
        target=dict(type='TubeFileDataset', ann_file='target.jsonl', pipeline=train_pipeline),
    ),
)
test_dataloader = dict(
    batch_size=4,
    sampler=dict(type='DefaultSampler', shuffle=False, round_up=False),
    batch_sampler=dict(type='ClipBatchSampler'),
    dataset=dict(
        type='TubeFileDataset', ann_file='test.jsonl', test_mode=True, pipeline=test_pipeline
    ),
)
