"""Adaptation on real footage."""
