"""Tubes and records. Frames count from 0, and spans include both ends.

The other modules here need torch, so they are imported by their own names.
"""

from heart_mm.structures.record import Record
from heart_mm.structures.tube import Span, Tube

__all__ = ['Record', 'Span', 'Tube']
