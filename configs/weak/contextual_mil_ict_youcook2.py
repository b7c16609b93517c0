# Infinite-class training: every noun of a sentence is a query.
_base_ = 'contextual_mil_youcook2.py'

model = dict(nouns=dict(_delete_=True, type='TaggedNouns'))
