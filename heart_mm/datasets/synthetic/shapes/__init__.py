"""A generated benchmark, written as real videos and tube files.

Three shapes of different colours drift about, and each lights up for a while. A sentence names
one of them; its tube is that shape while it is lit. Each shift changes one thing about the source.
"""

from heart_mm.datasets.synthetic.shapes.domains import DOMAINS, SHIFTS
from heart_mm.datasets.synthetic.shapes.files import FPS, generate
from heart_mm.datasets.synthetic.shapes.scenes import COLOURS, FRAMES

__all__ = ['COLOURS', 'DOMAINS', 'FPS', 'FRAMES', 'SHIFTS', 'generate']
