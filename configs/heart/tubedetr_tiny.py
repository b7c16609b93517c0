# HEART on a miniature TubeDETR. Only the base model differs from stcat_tiny.
_base_ = 'stcat_tiny.py'

# Two passes keep a test clip as long as a training clip, whose time codes are all that it knows.
model = dict(grounder=dict(type='TubeDETR', stride=2, passes=2, loss=dict(weights=dict(giou=2.0))))
