"""Pictures and videos of tubes."""

from heart_mm.io.opencv import require_opencv

require_opencv()
