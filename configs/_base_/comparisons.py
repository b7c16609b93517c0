# The paper's comparisons, as changes to HEART's `model`. docs/method.md describes each.
_no_debiasing = dict(afa=None, gba=None)
_no_refinement = dict(
    pseudo_labels=dict(tau=None, second_span=False, contrast_span=False, weigh_frames=False)
)
_plain = dict(**_no_debiasing, **_no_refinement, temporal_shift=None)

comparisons = dict(
    self_training=_plain,
    mdd=dict(_plain, mdd=dict(type='MDDLoss')),
    cst=dict(_plain, cst=dict(type='CSTLoss')),
    refinement=_no_debiasing,
    debiasing=_no_refinement,
    no_target=dict(_no_debiasing, pseudo_labels=None),
)
