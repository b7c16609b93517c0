# What STCAT's authors change for HC-STVG.
_base_ = 'stcat.py'

model = dict(grounder=dict(loss=dict(weights=dict(giou=4.0))))

train_pipeline = _base_.train_pipeline
train_pipeline[1] = dict(type='SampleAtRate', fps=3.2, num_frames=200, crop_prob=0.5, keep_end=True)
train_pipeline[4] = dict(type='CleanSentence', words_only=False)
test_pipeline = _base_.test_pipeline
test_pipeline[1] = dict(type='SampleAtRate', fps=6.4, num_frames=400, keep_end=True)
test_pipeline[3] = dict(type='CleanSentence', words_only=False)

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
