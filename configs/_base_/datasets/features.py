# Your own tube files, as cells from the feature store.
_features = dict(
    type='LoadFeatures', encoder=dict(type='DinoV2Encoder', name='facebook/dinov2-small')
)
train_pipeline = [
    dict(type='OpenStoredVideo'),
    dict(type='SampleKeyFrames', num_frames=16),
    dict(_features, cache_mb=1500),
    dict(type='LoadTube'),
    dict(type='PackTubeInputs'),
]
test_pipeline = [
    dict(type='OpenStoredVideo'),
    dict(type='SampleKeyFrames'),
    _features,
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
    batch_size=1,
    sampler=dict(type='DefaultSampler', shuffle=False, round_up=False),
    batch_sampler=dict(type='ClipBatchSampler'),
    dataset=dict(
        type='TubeFileDataset', ann_file='test.jsonl', test_mode=True, pipeline=test_pipeline
    ),
)
