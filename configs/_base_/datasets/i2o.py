# Indoor to outdoor: two halves of VidSTG.
_base_ = 'pipelines.py'

_root = '{{$HEART_MM_DATA:data}}'
_vidstg = dict(type='VidSTGDataset', vidor_root=f'{_root}/vidor')

train_dataloader = dict(
    dataset=dict(
        source=dict(
            _vidstg,
            ann_file=f'{_root}/vidstg/annotations/train_annotations.json',
            video_list=f'{_root}/i2o/train_indoor_video_list.json',
        ),
        target=dict(
            _vidstg,
            ann_file=f'{_root}/vidstg/annotations/train_annotations.json',
            video_list=f'{_root}/i2o/train_outdoor_video_list.json',
        ),
    ),
)
val_dataloader = dict(
    dataset=dict(
        _vidstg,
        ann_file=f'{_root}/vidstg/annotations/val_annotations.json',
        video_list=f'{_root}/i2o/val_outdoor_video_list.json',
    ),
)
test_dataloader = dict(
    dataset=dict(
        _vidstg,
        ann_file=f'{_root}/vidstg/annotations/test_annotations.json',
        video_list=f'{_root}/i2o/test_outdoor_video_list.json',
    ),
)
