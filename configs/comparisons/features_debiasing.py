# HEART without pseudo label refinement.
_base_ = ['../heart/features.py', '../_base_/comparisons.py']

model = _base_.comparisons['debiasing']
