# HEART without AFA and GBA.
_base_ = ['../heart/stcat_i2o.py', '../_base_/comparisons.py']

model = _base_.comparisons['refinement']
