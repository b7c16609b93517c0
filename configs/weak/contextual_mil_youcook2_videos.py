# YouCook2 from its videos, with a pretrained detector's regions in place of the official ones.
_base_ = 'contextual_mil_youcook2.py'

_changed = dict(
    OpenYouCook2Features=dict(type='OpenVideo'),
    LoadYouCook2Regions=dict(
        type='ExtractRegions',
        proposer=dict(type='DetectorProposals', count=20),
        disk_cache='{{$HEART_MM_DATA:data}}/regions',  # more than the shared store would keep
    ),
)
train_pipeline = [_changed.get(step['type'], step) for step in _base_.train_pipeline]
test_pipeline = [_changed.get(step['type'], step) for step in _base_.test_pipeline]

_videos = dict(feature_root=None, video_root='{{$HEART_MM_DATA:data}}/youcook2/videos')
# Without workers, the detector runs on the GPU.
train_dataloader = dict(num_workers=0, dataset=dict(target=dict(_videos, pipeline=train_pipeline)))
val_dataloader = test_dataloader = dict(
    num_workers=0, dataset=dict(_videos, pipeline=test_pipeline)
)
