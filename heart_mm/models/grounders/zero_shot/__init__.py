"""The zero-shot grounder: a pretrained image detector whose boxes are linked over time.

Only `model.py` needs torch, so a search of stored footage starts without it.
"""
