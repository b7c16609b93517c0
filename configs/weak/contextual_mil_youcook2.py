# The full method, by finite-class training.
_base_ = '../_base_/weak/youcook2.py'
