# HEART on a miniature TubeDETR, with the data and the schedule of stcat_tiny.
_base_ = 'stcat_tiny.py'

model = dict(
    # Two passes keep a test clip as short as a training clip: it knows no other time codes.
    grounder=dict(type='TubeDETR', stride=2, passes=2, loss=dict(weights=dict(giou=2.0))),
    # Set on the validation split. GBA reads the one stream that also finds the span, and at the
    # paper's 100 it erases the timing.
    gba=dict(weight=10.0),
    afa=dict(reversal=5.0),
)
