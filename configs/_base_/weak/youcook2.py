# YouCook2 with its official region features, its 67 classes and GloVe vectors.
_base_ = 'recipe.py'

_root = '{{$HEART_MM_DATA:data}}/youcook2'
model = dict(
    channels=2048,
    nouns=dict(type='ListedNouns', classes=f'{_root}/class_file.csv'),
    words=dict(type='GloVeWords', pretrained=f'{_root}/glove.6B.200d.txt', channels=200),
)

train_pipeline = [
    dict(type='OpenYouCook2Features'),
    dict(type='SampleByClock', fps=1, num_frames=5),
    dict(type='LoadYouCook2Regions', count=20),
    dict(type='PackTubeInputs'),
]
_every_tick = dict(type='SampleByClock', fps=1)
test_pipeline = [_every_tick if x['type'] == 'SampleByClock' else x for x in train_pipeline]

_youcook2 = dict(
    type='YouCook2Dataset',
    ann_file=f'{_root}/youcookii_annotations_trainval.json',
    feature_root=_root,
)
train_dataloader = dict(
    num_workers=4, dataset=dict(target=dict(_youcook2, pipeline=train_pipeline))
)
# The test boxes are not public.
val_dataloader = test_dataloader = dict(
    num_workers=4,
    dataset=dict(
        _youcook2, box_file=f'{_root}/yc2_bb_val_annotations.json', pipeline=test_pipeline
    ),
)
val_evaluator = test_evaluator = [
    dict(type='ObjectMetric', protocol=protocol) for protocol in ('shi', 'official')
]
