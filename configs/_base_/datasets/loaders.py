# One full-size clip at a time.
train_dataloader = dict(batch_size=1, num_workers=4, dataset=dict(type='DomainPair'))
val_dataloader = dict(
    batch_size=1,
    num_workers=4,
    sampler=dict(type='DefaultSampler', shuffle=False, round_up=False),
    batch_sampler=dict(type='ClipBatchSampler'),
    dataset=dict(test_mode=True),
)
test_dataloader = val_dataloader
