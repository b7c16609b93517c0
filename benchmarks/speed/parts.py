"""Work that no command does alone. Each function gives its own measurements, without start-up.

`python -m benchmarks.speed.parts NAME JSON` prints those of one call as its last line.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.hooks import Hook
from mmengine.runner import Runner

from benchmarks.speed.plain import switch_off
from heart_mm.apis.configs import load_config
from heart_mm.apis.runs import NO_VALIDATION, build_runner
from heart_mm.models.files.checkpoints import write_grounder_weights
from heart_mm.models.files.stored_models import export_model
from heart_mm.registry import DATASETS, MODELS

DEVICE = torch.device('cuda' if torch.cuda.is_available() else 'cpu')
UNTRAINED = {
    f'model.grounder.{key}pretrained': None for key in ('', 'backbone.', 'text_encoder.')
}  # the weights' values do not change the work
Measured = dict[str, float]


def configure(
    tubes: str, config: str, frames: int = 64, crops: bool = False, **options: Any
) -> Config:
    """A full-size config on these clips. Without its `crops`, every frame is 224 x 298."""
    cfg = load_config(config, UNTRAINED | NO_VALIDATION | options)
    pipeline = [step for step in cfg.train_pipeline if crops or step['type'] != 'RandomCropClip']
    pipeline[1].update(num_frames=frames, **{} if crops else {'crop_prob': 0.0})
    data = {'type': 'TubeFileDataset', 'ann_file': tubes, 'pipeline': pipeline}
    cfg.train_dataloader.dataset.source = cfg.train_dataloader.dataset.target = data
    return cfg


def write_model(tubes: str, config: str, out: str) -> Measured:
    """An export of an untrained model, made from a checkpoint as a user's is."""
    cfg = load_config(config)
    weights = MODELS.build(cfg.model.grounder).state_dict()
    with tempfile.TemporaryDirectory(dir=Path(out).parent) as folder:
        checkpoint = Path(folder, 'untrained.pth')
        write_grounder_weights(checkpoint, weights, cfg=cfg.pretty_text)
        export_model(checkpoint, out)
    return {}


def loading(tubes: str, config: str, frames: int, cache: bool = False) -> Measured:
    """From the file to the resized frames and their tube, on one thread as in a loader's worker."""
    torch.set_num_threads(1)
    data = configure(tubes, config, frames).train_dataloader.dataset.source
    data.pipeline = [x for x in data.pipeline if x['type'] not in ('RandomFlipClip', 'StrongView')]
    with tempfile.TemporaryDirectory(dir=Path(tubes).parent) as folder:
        if cache:
            data.pipeline[2].update(max_side=299, disk_cache={'folder': folder})
        dataset = DATASETS.build(data)

        def load_all() -> None:
            for index in range(len(dataset)):
                dataset[index]

        return {'seconds': _fastest(load_all, repeats=2) / len(dataset)}


def one_pass(tubes: str, config: str, frames: int, **options: Any) -> Measured:
    """Forward, loss and backward of the base model on one clip."""
    cfg = configure(tubes, config, frames, **options)
    model = MODELS.build(cfg.model.grounder).to(DEVICE).train()
    item = DATASETS.build(cfg.train_dataloader.dataset.source)[0]
    batch = model.data_preprocessor(pseudo_collate([item]))

    def run() -> None:
        model.zero_grad()
        model.parse_losses(model(**batch, mode='loss'))[0].backward()

    return {'seconds': _fastest(run, repeats=2 if DEVICE.type == 'cpu' else 10)}


def training(tubes: str, config: str, stage: str, steps: int, **options: Any) -> Measured:
    """Seconds for each sample of a domain, under the runner, with reading, optimiser and EMA."""
    cfg = configure(tubes, config, **options)
    cfg.train_cfg.source.steps = steps if stage == 'source' else 1
    cfg.train_cfg.adaptation.steps = 0 if stage == 'source' else steps
    cfg.default_hooks.checkpoint, cfg.default_hooks.insight.samples = None, 0
    # A real run has one reset, which must not fall among a few timed steps.
    cfg.custom_hooks = [x for x in cfg.custom_hooks if x.type != 'MaskedRetrainingHook']
    with tempfile.TemporaryDirectory(dir=Path(tubes).parent) as cfg.work_dir:
        runner, clock = build_runner(cfg), StepClock(stage, steps)
        runner.register_hook(clock, 'LOWEST')
        runner.train()
    return {'seconds': clock.seconds / cfg.train_cfg.step_size, **clock.busy}


class StepClock(Hook):
    """Times a stage's later steps. On a GPU its last two are profiled, and not timed."""

    def __init__(self, stage: str, steps: int) -> None:
        self.stage, self.timed = stage, steps - 2 * (DEVICE.type == 'cuda')
        self.busy: Measured = {}
        self._ends: list[float] = []

    @property
    def seconds(self) -> float:
        ends = self._ends[: self.timed]
        ends = ends[(len(ends) - 1) // 2 :]  # by then the workers' first batches are used up
        return fmean(end - start for start, end in pairwise(ends))

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        if runner.train_loop.stage.name != self.stage:
            return
        self._ends.append(time.perf_counter())
        if DEVICE.type == 'cuda' and len(self._ends) == self.timed:
            self._profile = torch.profiler.profile(
                activities=[torch.profiler.ProfilerActivity.CUDA]
            )
            self._profile.start()
        elif len(self._ends) == self.timed + 2:
            self._profile.stop()
            working = sum(x.self_device_time_total for x in self._profile.key_averages()) / 1e6
            self.busy = {'busy': working / 2 / self.seconds}


def _fastest(work: Callable[[], None], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        if DEVICE.type == 'cuda':
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


if __name__ == '__main__':
    name, arguments = sys.argv[1], json.loads(sys.argv[2])
    if arguments.pop('plain', False):
        switch_off()
    measured = globals()[name](**arguments)
    if DEVICE.type == 'cuda':
        measured['gpu_gb'] = torch.cuda.max_memory_reserved() / 1e9
    print(json.dumps(measured))
