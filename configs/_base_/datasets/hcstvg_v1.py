# HC-STVG v1, for supervised training. A model's config adds the pipelines.
_base_ = ['loaders.py', 'hcstvg_broken.py']

_folder = '{{$HEART_MM_DATA:data}}/hcstvg/v1'
_hcstvg = dict(type='HCSTVGDataset', video_root=_folder)

train_dataloader = dict(
    dataset=dict(
        source=dict(_hcstvg, ann_file=f'{_folder}/train.json', exclude_videos=_base_.broken_videos)
    )
)
test_dataloader = dict(dataset=dict(_hcstvg, ann_file=f'{_folder}/test.json'))
# There is no validation split. The test scores are logged, and choose nothing.
val_dataloader = test_dataloader
