"""Several runs at a time, each in a process with one thread."""

import io
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from benchmarks.adaptation.rows import Run
from heart_mm.datasets.synthetic import shapes
lazy from benchmarks.adaptation.runs import configure, perform
lazy from heart_mm.datasets.domain_pair import DomainPair


def start_workers(jobs: int, gpu_jobs: int) -> ProcessPoolExecutor:
    context = multiprocessing.get_context('spawn')
    places = context.Queue()
    for place in range(jobs):
        places.put(place < gpu_jobs)
    return ProcessPoolExecutor(jobs, context, _take_place, (places,))


def perform_all(
    pool: ProcessPoolExecutor, runs: list[Run], work_dir: Path, options: dict[str, Any]
) -> None:
    splits = pool.map(_splits, runs, [work_dir] * len(runs), [options] * len(runs))
    for made in [pool.submit(shapes.generate, *split) for split in set().union(*splits)]:
        made.result()
    started = {pool.submit(_perform, run, work_dir, options): run for run in runs}
    for done, future in enumerate(as_completed(started), start=1):
        failure = f' failed: {error!r}' if (error := future.exception()) else ''
        print(f'{done} of {len(runs)}: {started[future].name}{failure}', file=sys.stderr)
    for future in started:  # one failure costs no other run
        future.result()


def _take_place(places: Any) -> None:
    """One thread for each worker. torch reads these as it loads, so its imports are lazy."""
    os.environ['OMP_NUM_THREADS'] = '1'
    if not places.get():
        os.environ['CUDA_VISIBLE_DEVICES'] = ''


def _splits(run: Run, work_dir: Path, options: dict[str, Any]) -> set[tuple[Any, ...]]:
    """The generated data that a run reads, to be made once before the runs that share it."""

    with redirect_stdout(io.StringIO()):
        cfg = configure(run, work_dir, options)
    parts = list(DomainPair.parts(cfg.train_dataloader.dataset).values())
    parts += [{**cfg.test_dataloader.dataset, 'domain': shift} for shift in run.shifts]
    return {(x['data_root'], x['domain'], x['split'], x['videos']) for x in parts}


def _perform(run: Run, work_dir: Path, options: dict[str, Any]) -> None:

    perform(run, work_dir, options)
