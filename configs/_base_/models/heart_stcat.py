# STCAT at full size, with every part of HEART. A part that is set to None is switched off.
_base_ = 'mdetr.py'

model = dict(
    grounder=dict(type='STCAT', loss=dict(type='TubeLoss')),
    pseudo_labels=dict(
        type='PseudoLabelRefiner',
        tau=0.6,
        second_span=True,
        tau_iou=0.5,
        tau_act=0.9,  # at 0.6, pseudo spans creep: see docs/method.md
        contrast_span=True,
        weigh_frames=True,
    ),
    temporal_shift=dict(type='TemporalShift', share=1 / 8),
    afa=dict(type='AFALoss', weights=dict(visual=0.3, text=0.3, frame=1.0, video=1.0)),
    gba=dict(type='GBALoss', weight=100.0, sigma=1.0, p=2.0, normalise=True),
    unsup_weight=1.0,
)
