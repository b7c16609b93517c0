"""Weak grounding: every method on the generated videos, and the speed of each step."""
