# Real to movie: all of VidSTG, then HC-STVG v1.
_base_ = 'pipelines.py'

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
            # The dataset's users report that these do not open, or lack their first seconds.
            exclude_videos=[
                '1_aMYcLyh9OhU.mkv',
                '2_aMYcLyh9OhU.mkv',
                '10__Gvp-cj3bmIY.mp4',
                '47_1XZZnWMP4CU.mkv',
                '47_uNT6HrrnqPU.mp4',
                '147_1XZZnWMP4CU.mkv',
            ],
        ),
    ),
)
test_dataloader = dict(dataset=dict(_hcstvg, ann_file=f'{_root}/hcstvg/v1/test.json'))
# HC-STVG v1 has no validation split. The test scores are logged, and choose nothing.
val_dataloader = test_dataloader
