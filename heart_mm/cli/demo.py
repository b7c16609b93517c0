"""Do the whole job on generated videos, with no download."""

import argparse
import io
from contextlib import redirect_stdout

from heart_mm.cli.options import add_cfg_options, add_overwrite
from heart_mm.evaluation.model_selection import format_health
from heart_mm.evaluation.scores import format_table
lazy from heart_mm.apis.demo import VIDEO, run_demo
lazy from heart_mm.apis.report import REPORT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--work-dir', default='work_dirs/demo', help='(default: %(default)s)')
    parser.add_argument('--seed', type=int, default=0)
    add_cfg_options(parser)
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:

    with redirect_stdout(io.StringIO()):  # MMEngine's log, which each run's folder also keeps
        results = run_demo(args.work_dir, args.seed, args.cfg_options, args.overwrite)
    rows = {
        'whole-clip answer': results['whole_clip'],
        'source only': results['source_only'],
        'adapted': results['adapted'],
    }
    print(f'\nWithout labels:\n\n{format_health(results["health"])}')
    print(f'\nOn the target domain of the generated benchmark:\n\n{format_table(rows)}\n')
    at_home, away = (results[name]['m_vIoU'] for name in ('source_at_home', 'source_model'))
    print(
        f'Both start from a model with m_vIoU {at_home:.2f} at home and {away:.2f} on the target.'
    )
    print(f'Before and after: {args.work_dir}/{VIDEO}')
    print(f'The report:       {args.work_dir}/{REPORT}')
