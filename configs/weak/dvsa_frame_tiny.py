# DVSA, with each frame as a bag of regions.
_base_ = 'contextual_mil_tiny.py'

model = dict(losses=dict(rank=dict(contextual=False), cluster=None))
