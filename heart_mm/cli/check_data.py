"""Decode every video of a tube file or a config, and list every problem in the data."""

import argparse
import sys
from contextlib import redirect_stdout

from heart_mm.cli.options import add_cfg_options
from heart_mm.errors import InputError
lazy from heart_mm.apis.checking import check_data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('data', metavar='TUBES-or-CONFIG')
    parser.add_argument('--jobs', type=int, help='videos at a time (default: one for each core)')
    add_cfg_options(parser)


def run(args: argparse.Namespace) -> None:

    with redirect_stdout(sys.stderr):  # MMEngine logs to standard output
        records, videos, problems = check_data(args.data, args.cfg_options, args.jobs)
    checked = f'{records:,} readable records and {videos:,} videos'
    if problems:
        print(*problems, sep='\n', flush=True)
        raise InputError(f'{len(problems):,} problems, with {checked}.')
    print(f'No problems in {checked}.')
