# HEART on a miniature TubeDETR, with the data and the schedule of stcat_tiny.
_base_ = 'stcat_tiny.py'

model = dict(
    # Two passes keep a test clip as short as a training clip: it knows no other time codes.
    grounder=dict(type='TubeDETR', stride=2, passes=2),
    # Set on the validation split. Here GBA and AFA's upper levels read the features that also
    # find the span, and at the paper's weights they erase the timing.
    gba=dict(weight=1.0),
    afa=dict(weights=dict(frame=0.1, video=0.1), reversal=10.0),
    pseudo_labels=dict(tau=0.95),
)
