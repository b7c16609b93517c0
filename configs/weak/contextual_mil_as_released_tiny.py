# With the gradient through the contextual weights, as in the authors' program.
_base_ = 'contextual_mil_tiny.py'

model = dict(losses=dict(rank=dict(fixed_weights=False)))
