# Generated videos, made on first use, with classical proposals. Nothing is downloaded.
_base_ = 'recipe.py'

model = dict(
    channels=256,
    feature_scale=1.0,
    nouns=dict(
        type='ListedNouns',
        classes=[
            'tomato',
            'steak',
            'strawberry',
            'pepper',
            'lime',
            'sponge',
            'lettuce',
            'cucumber',
            'plate',
            'tray',
            'funnel',
            'bowl',
            'lemon',
            'butter',
            'cheese',
            'pineapple',
            'plum',
            'napkin',
            'fig',
            'onion',
            'egg',
            'tofu',
            'garlic',
            'cup',
        ],
    ),
    words=dict(type='LearnedWords'),
)

train_pipeline = [
    dict(type='OpenVideo'),
    dict(type='SampleByClock', fps=4, num_frames=5),
    dict(type='ExtractRegions', proposer=dict(type='MSERProposals', count=20)),
    dict(type='PackTubeInputs'),
]
_every_tick = dict(type='SampleByClock', fps=4)
test_pipeline = [_every_tick if x['type'] == 'SampleByClock' else x for x in train_pipeline]

_kitchen = dict(type='KitchenDataset', data_root='{{$HEART_MM_DATA:data}}/kitchen')
train_dataloader = dict(
    dataset=dict(target=dict(_kitchen, split='train', videos=1000, pipeline=train_pipeline))
)
val_dataloader = dict(dataset=dict(_kitchen, split='val', videos=200, pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(_kitchen, split='test', videos=400, pipeline=test_pipeline))
