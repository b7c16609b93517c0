custom_imports = dict(imports=['heart_mm.registry'])
default_scope = 'heart_mm'

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=50, log_metric_by_epoch=False),
    checkpoint=dict(type='LastCheckpointHook', interval=1000),
    insight=dict(type='InsightHook'),
    visualization=dict(type='TubeVisualizationHook'),
)
visualizer = dict(type='TubeVisualizer', vis_backends=[dict(type='LocalVisBackend')])
log_processor = dict(
    by_epoch=False, window_size=50, mean_pattern=r'^(loss|time|data_time|grad_norm|afa_|pseudo_)'
)
env_cfg = dict(
    # Validation starts its workers beside the training loader's threads, where a fork can deadlock.
    mp_cfg=dict(mp_start_method='forkserver', opencv_num_threads=0),
    # Seconds that a process waits for one that still downloads, checks or saves.
    dist_cfg=dict(backend='nccl', timeout=7200),
)
auto_scale_lr = dict(enable=False, base_batch_size=8)
model_wrapper_cfg = dict(
    type='heart_mm.AnyDeviceDataParallel',
    find_unused_parameters=True,  # the discriminators rest in the source stage
    forward_sync_buffers=False,
)

val_cfg = dict()
test_cfg = dict()
val_evaluator = dict(type='TubeMetric')
test_evaluator = dict(type='TubeMetric')

# There is no `randomness` here: with one, MMAction2's train.py would ignore --seed.
