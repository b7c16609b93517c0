"""Generated videos, for the tests and the demo."""
