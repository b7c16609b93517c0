_base_ = '../../configs/heart/stcat_tiny.py'

custom_imports = dict(imports=['heart_mm.registry', 'heatmap_grounder'])
model = dict(
    grounder=dict(
        _delete_=True,
        type='HeatmapGrounder',
        loss=dict(type='TubeLoss', weights=dict(time_attention=0, cell_attention=2, boundary=2)),
    )
)
