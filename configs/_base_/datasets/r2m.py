# Real to movie: all of VidSTG, then HC-STVG v1.
_base_ = ['pipelines.py', 'hcstvg_broken.py']

_root = '{{$HEART_MM_DATA:data}}'
_hcstvg = dict(type='HCSTVGDataset', video_root=f'{_root}/hcstvg/v1')

train_dataloader = dict(
    dataset=dict(
        source=dict(
            type='VidSTGDataset',
            ann_file=f'{_root}/vidstg/annotations/train_annotations.json',
            vidor_root=f'{_root}/vidor',
        ),
        target=dict(
            _hcstvg,
            ann_file=f'{_root}/hcstvg/v1/train.json',
            exclude_videos=_base_.broken_videos,
        ),
    ),
)
test_dataloader = dict(dataset=dict(_hcstvg, ann_file=f'{_root}/hcstvg/v1/test.json'))
# HC-STVG v1 has no validation split. The test scores are logged, and choose nothing.
val_dataloader = test_dataloader
