"""Sets up the process that loaders' workers are forked from. Nothing else may import this."""

import multiprocessing
import os
import signal
import threading
from functools import partial
from multiprocessing.process import BaseProcess
from multiprocessing.util import register_after_fork

import cv2

# Seconds of imports, which every worker would otherwise repeat.
import heart_mm.datasets.object_datasets
import heart_mm.datasets.transforms
import heart_mm.datasets.tube_datasets
import heart_mm.engine


def _end_with_parent() -> None:
    """torch's workers watch this server in place of the run, and it lives as long as they do."""
    if (parent := multiprocessing.parent_process()) and multiprocessing.current_process().daemon:
        threading.Thread(target=_exit_after, args=[parent], daemon=True).start()


def _exit_after(process: BaseProcess) -> None:
    process.join()
    os._exit(1)


cv2.setNumThreads(0)  # as the runner does in its own process
register_after_fork(heart_mm, lambda _: _end_with_parent())

# A scheduler signals every process of a job. Without this one, the workers would count as dead.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
os.register_at_fork(after_in_child=partial(signal.signal, signal.SIGTERM, signal.SIG_DFL))
