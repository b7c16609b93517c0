"""Memory over 5,000 steps with loader workers: `python -m benchmarks.endurance`."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from heart_mm.apis.configs import load_config
from heart_mm.apis.runs import NO_VALIDATION, build_runner

OPTIONS = {
    'train_cfg.source.steps': 2500,
    'train_cfg.adaptation.steps': 2500,
    'train_dataloader.batch_size': 1,
    'train_dataloader.num_workers': 2,
    # The cache would grow by design, and hide the decoder.
    'train_dataloader.dataset.source.pipeline.2.cache_mb': 0,
    'train_dataloader.dataset.target.pipeline.2.cache_mb': 0,
    'log_level': 'ERROR',
}


class MemoryLog(Hook):
    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        if (runner.iter + 1) % 500 == 0:
            own = str(os.getpid())
            workers = Path(f'/proc/{own}/task/{own}/children').read_text().split()
            files = len(os.listdir(f'/proc/{own}/fd'))
            print(
                f'step {runner.iter + 1}: MB', *map(_megabytes, (own, *workers)), f'{files} files'
            )


def _megabytes(process: str) -> int:
    return int(re.findall(r'VmRSS:\s*(\d+)', Path(f'/proc/{process}/status').read_text())[0]) // 977


if __name__ == '__main__':
    with tempfile.TemporaryDirectory() as folder:
        runner = build_runner(load_config('heart/stcat_tiny', OPTIONS | NO_VALIDATION, folder))
        runner.register_hook(MemoryLog())
        runner.train()
