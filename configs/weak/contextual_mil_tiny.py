# The full method on generated videos: minutes on a CPU, with no download.
_base_ = '../_base_/weak/kitchen.py'
