# The default recipe, as changes to HEART's `model`. docs/method.md gives the reasons.
heart_plus = dict(
    pseudo_labels=dict(_delete_=True, type='AgreementLabeller'),
    student_view=dict(type='StudentView'),
    # The discriminators only watch, for the health report. Reversed, they undo real differences,
    # such as in the objects' size.
    afa=dict(reversal=0.0),
    temporal_shift=None,
    gba=None,
)
