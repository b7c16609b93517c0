# Contextual similarity with visual clustering, and the poster's settings.
_base_ = '../default_runtime.py'

model = dict(
    type='MILGrounder',
    losses=dict(
        rank=dict(type='RankingLoss', contextual=True, margin=10, weight=10),
        cluster=dict(type='VisualClusteringLoss', weight=41.3),  # 10 times the poster's lambda
    ),
)

default_hooks = dict(insight=dict(samples=0))  # it looks at adaptation
model_wrapper_cfg = dict(find_unused_parameters=False)
optim_wrapper = dict(
    optimizer=dict(type='Adam', lr=1e-3, weight_decay=1e-5, fused=True),
    clip_grad=dict(max_norm=100),
)
train_cfg = dict(
    type='WeakLoop',
    training=dict(
        epochs=30,
        param_scheduler=[dict(type='MultiStepLR', milestones=[20], convert_to_iter_based=True)],
    ),
)

train_dataloader = dict(batch_size=8, num_workers=0, dataset=dict(type='DomainPair'))
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type='DefaultSampler', shuffle=False, round_up=False),
    batch_sampler=dict(type='ClipBatchSampler'),
    dataset=dict(test_mode=True),
)
test_dataloader = val_dataloader
val_evaluator = test_evaluator = [dict(type='ObjectMetric', protocol='official')]
