"""The optimiser and its parameter groups."""
