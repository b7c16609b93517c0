"""Print the table of docs/weak-results.md. Finished runs are kept, and an interrupted one goes on.

Run: python -m benchmarks.weak.accuracy
"""

import argparse
import io
import os
import sys
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from benchmarks.adaptation.workers import start_workers
from benchmarks.settings import claim
from heart_mm.cli.options import add_cfg_options
from heart_mm.errors import InputError
from heart_mm.io.files import read_json, write_json
lazy from heart_mm.apis.configs import load_config
lazy from heart_mm.apis.runs import NO_VALIDATION, test, train

METHODS = {
    'groundr': 'GroundR',
    'loss_weighting': 'Loss weighting with object interaction',
    'dvsa_video': 'DVSA by video',
    'dvsa_frame': 'DVSA by frame',
    'visclus': 'Visual clustering',
    'ctxsim': 'Contextual similarity',
    'contextual_mil': 'Both: the full method',
    'contextual_mil_as_released': 'Both, with the gradient through the weights',
    'contextual_mil_ict': 'Both, by infinite-class training',
}
COLUMNS = 'box_macro', 'box_micro', 'm_tIoU', 'm_vIoU'


def perform(method: str, seed: int, work_dir: Path, options: dict[str, Any]) -> dict[str, float]:
    """One run's scores on the test split. torch loads here, once the worker has its one thread."""

    folder = work_dir / f'{method}-{seed}'
    if not (result := folder / 'scores.json').exists():
        with redirect_stdout(io.StringIO()):  # MMEngine's log, which the run's folder also keeps
            settings = NO_VALIDATION | {'randomness': {'seed': seed}} | options
            cfg = load_config(f'weak/{method}_tiny', settings, folder)
            cfg.env_cfg.mp_cfg.mp_start_method = 'spawn'  # as this worker began
            train(cfg, resume=True)
            objects, tubes = (
                test(cfg, folder / 'last.pth', None, x) for x in ('official', 'paper')
            )
        write_json(result, objects['all'] | tubes['all'])
    return read_json(result)


def table(results: dict[str, list[dict[str, float]]]) -> str:
    def cell(values: list[float]) -> str:
        return f'{fmean(values):.1f}' + (f' ± {stdev(values):.1f}' if len(values) > 1 else '')

    first, blanks = next(iter(results.values()))[0], [''] * len(COLUMNS)
    rows = [['Method', *COLUMNS, 'box_macro of each seed'], ['---'] * (len(COLUMNS) + 2)]
    rows.append(['A random proposal', f'{first["random"]:.1f}', *blanks])
    for method, runs in results.items():
        means = [cell([run[name] for run in runs]) for name in COLUMNS]
        rows.append([METHODS[method], *means, ', '.join(f'{x["box_macro"]:.1f}' for x in runs)])
    rows.append(['Upper bound', f'{first["upper_bound"]:.1f}', *blanks])
    return '\n'.join(f'| {" | ".join(row)} |' for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/weak'))
    parser.add_argument('--only', nargs='+', choices=list(METHODS), default=list(METHODS))
    parser.add_argument('--seeds', nargs='+', type=int, default=[0, 1, 2])
    parser.add_argument('--jobs', type=int, default=os.cpu_count(), help='runs at a time')
    add_cfg_options(parser)
    args = parser.parse_args()
    claim(args.work_dir, args.cfg_options)

    with start_workers(args.jobs, gpu_jobs=0) as pool:
        started = {}
        for run in product(args.only, args.seeds):
            started[run] = pool.submit(perform, *run, args.work_dir, args.cfg_options)
            if len(started) == 1:
                started[run].result()  # it makes the videos and regions that all of them read
        print(table({x: [started[x, seed].result() for seed in args.seeds] for x in args.only}))


if __name__ == '__main__':
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
