"""Tube files and other formats, videos, and the feature store. Nothing here is registered."""
