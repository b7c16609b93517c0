"""Errors that a user can cure. The command line shows their message and no traceback."""


class InputError(Exception):
    """A mistake in a file, a config or an installation. The message names it and the cure."""


class VideoError(InputError):
    """A video cannot give the frames that were asked for."""
