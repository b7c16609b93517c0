# The full method on generated videos: minutes on a CPU, with no download.
_base_ = '../_base_/weak/kitchen.py'

# Both were chosen on the validation split, where this rate was also the better one for DVSA.
model = dict(losses=dict(rank=dict(fixed_weights=True)))
optim_wrapper = dict(optimizer=dict(lr=3e-3))
