"""How large an input may be. Anything larger is a mistake, and is refused before any work."""

from pathlib import Path

from heart_mm.errors import VideoError

MAX_SENTENCE = 5_000  # characters
MAX_LINE = 50_000_000  # characters: ten hours of boxes at 30 frames a second
MAX_PIXELS = 8192 * 8192  # in a frame
MAX_UNPACKED = 1_000_000_000  # bytes of text in a workbook or a zip
MAX_FRAME = 10_000_000  # a frame's number: 92 hours


def require_frame_size(height: int, width: int, path: Path) -> None:
    if height * width > MAX_PIXELS:
        raise VideoError(
            f'{path}: {width} x {height} is over the limit of {MAX_PIXELS:,} pixels. Scale it down.'
        )
