# The pretrained detector. `heart-mm ground` uses it as it is; training adapts it to tube files.
_base_ = 'stcat_small.py'

model = dict(
    grounder=dict(_delete_=True, type='LinkedDetector', name='google/owlvit-base-patch32'),
    temporal_shift=None,  # nothing after it crosses between frames, so it would be plain noise
    pseudo_labels=dict(tau=0.3),
)

# The model resizes frames itself. In testing it follows all of them, and detects on a few.
_changed = dict(
    SampleClip=dict(type='SampleClip', num_frames=4, crop_prob=0.5),
    DecodeFrames=dict(type='DecodeFrames', max_side=768),
)
train_pipeline = [
    _changed.get(x['type'], x) for x in _base_.train_pipeline if x['type'] != 'ResizeClip'
]
test_pipeline = [
    dict(type='OpenVideo'),
    dict(type='SampleClip', num_frames=600),
    dict(type='DecodeFrames', max_side=768),
    dict(type='PackTubeInputs'),
]
train_dataloader = dict(
    batch_size=1,
    dataset=dict(source=dict(pipeline=train_pipeline), target=dict(pipeline=train_pipeline)),
)
test_dataloader = dict(batch_size=1, dataset=dict(pipeline=test_pipeline))

optim_wrapper = dict(
    optimizer=dict(lr=1e-3),  # of the span's few weights and the discriminators
    paramwise_cfg=dict(custom_keys=dict(_delete_=True, towers=dict(lr=2e-6))),
)
default_hooks = dict(insight=dict(samples=12))
auto_scale_lr = dict(base_batch_size=1)
train_cfg = dict(source=dict(steps=100), adaptation=dict(steps=50))
