"""Adapt a model to your own unlabelled footage, and export it."""

import argparse
import io
import shlex
from contextlib import redirect_stdout
from pathlib import Path

from heart_mm.cli.options import add_cfg_options
from heart_mm.evaluation.model_selection import format_health
from heart_mm.io.files import read_json
lazy from heart_mm.apis.adapt import adapt
lazy from heart_mm.engine.work_dir import ADAPTED_MODEL, SOURCE_MODEL, SUMMARY


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--target', required=True, metavar='TUBES', help='videos and sentences; labels are not read'
    )
    parser.add_argument('--work-dir', required=True, help='for the models, logs and health report')
    parser.add_argument('--source', metavar='TUBES', help='labelled clips of other footage')
    parser.add_argument('--labelled', metavar='TUBES', help='a few labelled clips of the target')
    parser.add_argument('--checkpoint', metavar='M', help='a trained model to start from')
    parser.add_argument(
        '--config', help="the recipe (default: the checkpoint's, or heart_plus/features)"
    )
    parser.add_argument('--seed', type=int, default=0)
    parser.add_argument('--resume', action='store_true', help='continue the run in --work-dir')
    add_cfg_options(parser)


def run(args: argparse.Namespace) -> None:

    with redirect_stdout(io.StringIO()):  # MMEngine's log, which the work folder also keeps
        report = adapt(
            args.target,
            args.work_dir,
            args.source,
            args.checkpoint,
            args.config,
            args.seed,
            args.resume,
            args.cfg_options,
            args.labelled,
        )
    print(*read_json(Path(args.work_dir, SUMMARY)), sep='\n', end='\n\n')
    if report:
        print(format_health(report), end='\n\n')
    print(f'Before adaptation: {Path(args.work_dir, SOURCE_MODEL)}')
    print(f'The model to use:  {Path(args.work_dir, ADAPTED_MODEL)}')
    print(f'To see its tubes:  heart-mm report {shlex.quote(args.work_dir)}')
