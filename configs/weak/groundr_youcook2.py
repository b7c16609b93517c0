# GroundR: attend to a region, and name it again.
_base_ = ['contextual_mil_youcook2.py', '../_base_/weak/baselines.py']

model = dict(_base_.groundr, nouns=_base_.model.nouns, channels=_base_.model.channels)
