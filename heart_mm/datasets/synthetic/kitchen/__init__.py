"""A generated benchmark for weak grounding, written as real videos and tube files.

Six things drift over a cluttered table, most of them for only a part of the video. A sentence
names one to three of them. Each noun is one colour in one form, so neither alone identifies it.
"""

from heart_mm.datasets.synthetic.kitchen.files import FPS, generate
from heart_mm.datasets.synthetic.kitchen.scenes import FRAMES, LOOKS

__all__ = ['FPS', 'FRAMES', 'LOOKS', 'generate']
