"""Pictures and videos of tubes."""

from heart_mm.compat import require_opencv

require_opencv()
