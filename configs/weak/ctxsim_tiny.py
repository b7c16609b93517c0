# Contextual similarity alone.
_base_ = 'contextual_mil_tiny.py'

model = dict(losses=dict(cluster=None))
