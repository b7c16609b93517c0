# DVSA, with the whole clip as one bag of regions.
_base_ = 'contextual_mil_youcook2.py'

model = dict(losses=dict(rank=dict(contextual=False, bag='video'), cluster=None))
