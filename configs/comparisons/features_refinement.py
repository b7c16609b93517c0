# HEART without AFA and GBA.
_base_ = ['../heart/features.py', '../_base_/comparisons.py']

model = _base_.comparisons['refinement']
