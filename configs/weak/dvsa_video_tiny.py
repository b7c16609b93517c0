# DVSA, with the whole clip as one bag of regions.
_base_ = 'contextual_mil_tiny.py'

model = dict(losses=dict(rank=dict(contextual=False, bag='video'), cluster=None))
