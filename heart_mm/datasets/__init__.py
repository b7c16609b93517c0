"""From files to batches. `formats` and `video` work without torch."""
