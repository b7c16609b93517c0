# Your own videos and English sentences, with a pretrained detector and pretrained word vectors.
_base_ = '../_base_/weak/recipe.py'

model = dict(
    channels=2048,
    rank_penalty=3,  # or a few sentences would do worse than the detector's first proposal
    losses=dict(rank=dict(fixed_weights=True)),
    nouns=dict(type='TaggedNouns'),
    words=dict(type='TransformerWords', name='sentence-transformers/all-MiniLM-L6-v2'),
)

train_pipeline = [
    dict(type='OpenVideo'),
    dict(type='SampleByClock', fps=4, num_frames=5),
    dict(
        type='ExtractRegions',
        proposer=dict(type='DetectorProposals', name='facebook/detr-resnet-50', count=20),
    ),
    dict(type='PackTubeInputs'),
]
_every_tick = dict(type='SampleByClock', fps=4)
test_pipeline = [_every_tick if x['type'] == 'SampleByClock' else x for x in train_pipeline]

train_dataloader = dict(
    dataset=dict(target=dict(type='ObjectDataset', ann_file='train.csv', pipeline=train_pipeline))
)
test_dataloader = dict(
    dataset=dict(type='ObjectDataset', ann_file='test.jsonl', pipeline=test_pipeline)
)
val_cfg = val_dataloader = val_evaluator = None
default_hooks = dict(logger=dict(interval=10))  # the first epoch also extracts the regions
