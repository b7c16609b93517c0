# HC-STVG v2, for supervised training. A model's config adds the pipelines.
_base_ = 'loaders.py'

_folder = '{{$HEART_MM_DATA:data}}/hcstvg/v2'
_hcstvg = dict(type='HCSTVGDataset', video_root=_folder)

train_dataloader = dict(dataset=dict(source=dict(_hcstvg, ann_file=f'{_folder}/train_v2.json')))
# The test split has no answers, so results are reported on the validation split.
test_dataloader = dict(dataset=dict(_hcstvg, ann_file=f'{_folder}/val_v2.json'))
val_dataloader = test_dataloader
