"""`heart-mm` in real processes, forked from one that has already paid for the slow imports."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from heart_mm.cli.main import main

FORKS = multiprocessing.get_context('forkserver')
FORKS.set_forkserver_preload(
    [
        'heart_mm.fork_server',
        'heart_mm.apis.adapt',
        'heart_mm.apis.inferencer',
        'transformers.modeling_utils',
    ]
)


class Command:
    def __init__(self, arguments, cwd=None, before=None, **environment):
        self._folder = tempfile.TemporaryDirectory()
        self._logs = [Path(self._folder.name, name) for name in ('out', 'errors')]
        environment = os.environ | {name: str(value) for name, value in environment.items()}
        settings = list(map(str, arguments)), cwd or os.getcwd(), environment, self._logs, before
        self.process = FORKS.Process(target=_main, args=settings)
        self.process.start()

    def wait(self, timeout=300):
        self.process.join(timeout)
        self.process.kill()
        self.process.join()
        return subprocess.CompletedProcess(
            [], self.process.exitcode, *map(Path.read_text, self._logs)
        )


def _main(arguments, cwd, environment, logs, before):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(logs, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    if before:
        before()
    sys.exit(main(arguments))
