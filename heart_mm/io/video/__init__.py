"""Exact frames from a video, as a player shows them; and frames to a video."""

from heart_mm.io.video.reader import Video
from heart_mm.io.video.writer import write_video

__all__ = ['Video', 'write_video']
