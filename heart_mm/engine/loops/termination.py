"""SIGTERM as a request to stop after the step in hand."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def handling_sigterm(handler: Any) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        yield
        return
    before = signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def outlive_sigterm(worker: int) -> None:
    """A scheduler signals a loader's workers too, and their death would end the step unsaved."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
