# DVSA, with each frame as a bag of regions.
_base_ = 'contextual_mil_youcook2.py'

model = dict(losses=dict(rank=dict(contextual=False), cluster=None))
