# Infinite-class training: every noun of a sentence is a query. It downloads the words' encoder.
_base_ = 'contextual_mil_tiny.py'

model = dict(
    nouns=dict(_delete_=True, type='TaggedNouns'),
    words=dict(_delete_=True, type='TransformerWords'),
)
