"""Scores. `scores` needs only numpy; `metrics` connects it to the runner."""
