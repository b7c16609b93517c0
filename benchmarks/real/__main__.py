"""Run the table of adaptation methods on real footage, and print it.

Finished runs are kept and an interrupted one goes on. Run: python -m benchmarks.real DATA
"""

import argparse
import os
import sys
from concurrent.futures import as_completed
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.adaptation.workers import start_workers
from benchmarks.real.page import tables
from benchmarks.real.rows import ROWS, runs_of
from benchmarks.real.work import perform, prepare
from benchmarks.settings import claim
from heart_mm.cli.options import add_cfg_options
from heart_mm.errors import InputError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='holds indoor, outdoor, visible and thermal.jsonl')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/real'))
    parser.add_argument('--only', nargs='+', default=['*'], metavar='RUN', help='such as heart-*-0')
    parser.add_argument('--jobs', type=int, default=os.cpu_count(), help='runs at a time')
    parser.add_argument('--gpu-jobs', type=int, default=4, help='how many of them may share a GPU')
    add_cfg_options(parser)
    args = parser.parse_args()
    claim(args.work_dir, args.cfg_options)

    every = [*runs_of(row) for row in ROWS]
    if not (wanted := [x for x in every if any(fnmatch(x.name, own) for own in args.only)]):
        raise InputError(f'--only names no run. Runs are ROW-SHIFT-SEED, of {list(ROWS)}.')
    wanted += [run.start for run in wanted if run.start]
    left = [run for run in every if run in wanted and not run.result(args.work_dir).exists()]
    with start_workers(args.jobs, args.gpu_jobs) as pool:
        if left:
            prepare(pool, left, args)
        for batch in ([x for x in left if not x.start], [x for x in left if x.start]):
            started = {pool.submit(perform, run, args): run for run in batch}
            for future in as_completed(started):  # one failure costs no other run
                outcome = f'failed: {cause!r}' if (cause := future.exception()) else 'is done'
                print(started[future].name, outcome, file=sys.stderr, flush=True)
    print(tables(args.work_dir))
    if failed := [run.name for run in left if not run.result(args.work_dir).exists()]:
        raise InputError(f'These runs failed: {", ".join(failed)}.')


if __name__ == '__main__':
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
