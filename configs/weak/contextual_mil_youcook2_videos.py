# YouCook2 from its videos, with a pretrained detector's regions in place of the official ones.
_base_ = 'contextual_mil_youcook2.py'

_regions = dict(
    type='ExtractRegions',
    proposer=dict(type='DetectorProposals', count=20),
    disk_cache='{{$HEART_MM_DATA:data}}/regions',
)
train_pipeline = [
    dict(type='OpenVideo'),
    _base_.train_pipeline[1],
    _regions,
    dict(type='PackTubeInputs'),
]
test_pipeline = [train_pipeline[0], _base_.test_pipeline[1], *train_pipeline[2:]]

_videos = dict(feature_root=None, video_root='{{$HEART_MM_DATA:data}}/youcook2/videos')
# Without workers, the detector runs on the GPU.
train_dataloader = dict(num_workers=0, dataset=dict(target=dict(_videos, pipeline=train_pipeline)))
val_dataloader = test_dataloader = dict(
    num_workers=0, dataset=dict(_videos, pipeline=test_pipeline)
)
