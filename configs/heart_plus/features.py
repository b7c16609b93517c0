# The default recipe of `heart-mm adapt`. docs/method.md gives the reasons.
_base_ = '../heart/features.py'

model = dict(
    pseudo_labels=dict(tau=0.3, second_span=False, contrast_span=False),
    # Pseudo labels teach where and what, but not a box's size or a span, whose errors would grow.
    unsup_terms=['cell_attention', 'sentence'],
    temporal_shift=None,
    afa=None,
    gba=None,
)
_mirror = dict(type='CellView', side=1000, mirror_prob=1.0)
custom_hooks = [
    _base_.ema_teacher,
    dict(type='HealthHook', checks=2, view=_mirror, negatives=False),
]
train_dataloader = dict(dataset=dict(held_out=12))
