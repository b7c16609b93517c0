# Visual clustering alone, on DVSA by frame.
_base_ = 'contextual_mil_youcook2.py'

model = dict(losses=dict(rank=dict(contextual=False)))
