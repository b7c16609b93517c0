# The two baselines that are models of their own. Both learn a vector for each listed noun.
_own_model = dict(_delete_=True, feature_scale=1.0, words=dict(type='LearnedWords', channels=128))

groundr = dict(_own_model, type='GroundR')
loss_weighting = dict(
    model=dict(_own_model, type='LossWeightingGrounder'),
    optim_wrapper=dict(
        _delete_=True,
        optimizer=dict(type='SGD', lr=0.05, momentum=0.9, nesterov=True, weight_decay=1e-4),
        clip_grad=dict(max_norm=1),
    ),
    # The authors halve the rate when a validation loss stalls. Here it halves on a fixed plan.
    train_cfg=dict(
        training=dict(
            param_scheduler=[
                dict(
                    type='MultiStepLR',
                    milestones=[15, 20, 25],
                    gamma=0.5,
                    convert_to_iter_based=True,
                )
            ]
        )
    ),
)
