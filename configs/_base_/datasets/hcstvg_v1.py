# HC-STVG v1, for supervised training. A model's config adds the pipelines.
_base_ = 'loaders.py'

_folder = '{{$HEART_MM_DATA:data}}/hcstvg/v1'
_hcstvg = dict(type='HCSTVGDataset', video_root=_folder)
# The dataset's users report that these do not open, or lack their first seconds.
_broken = [
    '1_aMYcLyh9OhU.mkv',
    '2_aMYcLyh9OhU.mkv',
    '10__Gvp-cj3bmIY.mp4',
    '47_1XZZnWMP4CU.mkv',
    '47_uNT6HrrnqPU.mp4',
    '147_1XZZnWMP4CU.mkv',
]

train_dataloader = dict(
    dataset=dict(source=dict(_hcstvg, ann_file=f'{_folder}/train.json', exclude_videos=_broken))
)
test_dataloader = dict(dataset=dict(_hcstvg, ann_file=f'{_folder}/test.json'))
# There is no validation split. The test scores are logged, and choose nothing.
val_dataloader = test_dataloader
