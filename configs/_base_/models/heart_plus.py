# The default recipe, as changes to HEART's `model`. docs/method.md gives the reasons.
heart_plus = dict(
    pseudo_labels=dict(_delete_=True, type='AgreementLabeller'),
    student_view=dict(type='StudentView'),
    afa=dict(weights=dict(text=0.0)),  # it would push new words towards known ones at random
    temporal_shift=None,
    gba=None,
)
