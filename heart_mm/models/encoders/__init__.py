"""Pretrained encoders of single frames."""
