# All of VidSTG, for supervised training. A model's config adds the pipelines.
_base_ = 'loaders.py'

_root = '{{$HEART_MM_DATA:data}}'
_vidstg = dict(type='VidSTGDataset', vidor_root=f'{_root}/vidor')
_annotations = f'{_root}/vidstg/annotations'

train_dataloader = dict(
    dataset=dict(source=dict(_vidstg, ann_file=f'{_annotations}/train_annotations.json'))
)
val_dataloader = dict(dataset=dict(_vidstg, ann_file=f'{_annotations}/val_annotations.json'))
test_dataloader = dict(dataset=dict(_vidstg, ann_file=f'{_annotations}/test_annotations.json'))
