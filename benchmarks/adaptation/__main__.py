"""Run the table of adaptation methods on the generated benchmark, and print it.

Finished runs are kept and an interrupted one goes on. Run: python -m benchmarks.adaptation
"""

import argparse
import os
import sys
from pathlib import Path

from benchmarks.adaptation.page import write_page
from benchmarks.adaptation.rows import ROWS, runs_of
from benchmarks.adaptation.workers import perform_all, start_workers
from benchmarks.settings import claim
from heart_mm.cli.options import add_cfg_options
from heart_mm.errors import InputError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/benchmark'))
    parser.add_argument('--page', type=Path, help='a Markdown file to put the tables into')
    parser.add_argument('--only', nargs='+', default=['*'], metavar='RUN', help='such as heart-*-0')
    parser.add_argument('--jobs', type=int, default=os.cpu_count(), help='runs at a time')
    parser.add_argument('--gpu-jobs', type=int, default=4, help='how many of them may share a GPU')
    add_cfg_options(parser)
    args = parser.parse_args()
    claim(args.work_dir, args.cfg_options)

    wanted = [run for row in ROWS for run in runs_of(row) if any(map(run.matches, args.only))]
    if not wanted:
        raise InputError(f'--only names no run. Runs are ROW-SHIFT-SEED, of {list(ROWS)}.')
    starts = {run.start or run for run in wanted}
    with start_workers(args.jobs, args.gpu_jobs) as pool:
        for batch in (sorted(starts), [run for run in wanted if run not in starts]):
            left = [run for run in batch if not run.result(args.work_dir).exists()]
            perform_all(pool, left, args.work_dir, args.cfg_options)
    print(write_page(args.page, args.work_dir))


if __name__ == '__main__':
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
