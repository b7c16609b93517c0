# What STCAT's authors change for HC-STVG.
_base_ = 'stcat.py'

model = dict(grounder=dict(loss=dict(weights=dict(giou=4.0))))

_in_both = dict(CleanSentence=dict(type='CleanSentence', words_only=False))
_sampling = dict(type='SampleAtRate', keep_end=True)
_in_training = dict(_in_both, SampleClip=dict(_sampling, fps=3.2, num_frames=200, crop_prob=0.5))
_in_testing = dict(_in_both, SampleClip=dict(_sampling, fps=6.4, num_frames=400))
train_pipeline = [_in_training.get(step['type'], step) for step in _base_.train_pipeline]
test_pipeline = [_in_testing.get(step['type'], step) for step in _base_.test_pipeline]

optim_wrapper = dict(
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.2), time_decoder=dict(lr_mult=1.0)))
)
train_cfg = dict(
    source=dict(
        epochs=90,
        param_scheduler=[
            dict(
                type='WarmupLR',
                share=0.01,
                then_decay=True,
                groups=['text_encoder', 'time_decoder'],
            ),
            dict(
                type='MultiStepLR',
                milestones=[50],
                gamma=0.1,
                convert_to_iter_based=True,
                groups=['default', 'backbone'],
            ),
        ],
    ),
)
