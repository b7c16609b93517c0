"""A small model on stored, frozen features, which trains in a minute on a CPU.

Its clips are (T, C, h, w) uint8 cells, as `structures.cells` lists them.
"""
