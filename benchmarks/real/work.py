"""What the workers do. torch loads only there, once each has its one thread."""

import argparse
from concurrent.futures import Executor
from pathlib import Path

from benchmarks.real.footage import tube_file
from benchmarks.real.rows import SHIFTS, Run, scored_sets
lazy from benchmarks.real.runs import Bench

SHARDS = 32  # more than there are workers, so that those with a GPU take more


def prepare(pool: Executor, runs: list[Run], args: argparse.Namespace) -> None:
    """Make and encode each set once, before the runs that share it."""
    shifts = {*run.shifts for run in runs}
    names = {*(SHIFTS[x].source, *scored_sets(x).values()) for x in shifts}
    names |= {name.rsplit('.', depth)[0] for name in names for depth in (1, 2)}
    paths = []
    for depth in range(3):  # a set is made of the one that its name begins with
        own = [name for name in sorted(names) if name.count('.') == depth]
        made = [pool.submit(tube_file, x, args.data, args.work_dir / 'data') for x in own]
        paths += [future.result() for future in made]
    for done in [pool.submit(encode, paths, i + 1, args) for i in range(SHARDS)]:
        done.result()


def encode(paths: list[Path], shard: int, args: argparse.Namespace) -> None:
    Bench(args.data, args.work_dir, args.cfg_options).encode(paths, (shard, SHARDS))


def perform(run: Run, args: argparse.Namespace) -> None:
    Bench(args.data, args.work_dir, args.cfg_options).perform(run)
