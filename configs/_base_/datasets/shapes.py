# The generated benchmark. Its videos are made on first use.
train_pipeline = [
    dict(type='OpenVideo'),
    dict(type='SampleClip', num_frames=12, crop_prob=0.5),
    dict(type='DecodeFrames', max_side=48, cache_mb=500),
    dict(type='LoadTube'),
    dict(type='RandomFlipClip'),
    dict(type='RandomCropClip', short_sides=[96], side_range=(76, 96)),
    dict(type='ResizeClip', shape=(48, 48)),
    dict(type='StrongView', blur_sigma=(0.1, 1.0)),
    dict(type='PackTubeInputs'),
]
test_pipeline = [
    dict(type='OpenVideo'),
    dict(type='SampleClip', num_frames=24),
    dict(type='DecodeFrames', max_side=48),
    dict(type='ResizeClip', shape=(48, 48)),
    dict(type='PackTubeInputs'),
]

_shapes = dict(type='ShapesDataset', data_root='{{$HEART_MM_DATA:data}}/shapes')
_train = dict(_shapes, split='train', videos=600, pipeline=train_pipeline)
_test = dict(_shapes, domain='appearance', test_mode=True, pipeline=test_pipeline)
_by_clip = dict(
    batch_size=16,
    sampler=dict(type='DefaultSampler', shuffle=False, round_up=False),
    batch_sampler=dict(type='ClipBatchSampler'),
)

train_dataloader = dict(
    batch_size=8,
    num_workers=0,
    dataset=dict(
        type='DomainPair',
        source=dict(_train, domain='source'),
        target=dict(_train, domain='appearance'),
    ),
)
val_dataloader = dict(_by_clip, dataset=dict(_test, split='val', videos=100))
test_dataloader = dict(_by_clip, dataset=dict(_test, split='test', videos=200))
