# Contextual similarity alone.
_base_ = 'contextual_mil_youcook2.py'

model = dict(losses=dict(cluster=None))
