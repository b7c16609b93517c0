"""Write one HTML page of results, for a run or for predictions."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from heart_mm.cli.options import add_overwrite
from heart_mm.errors import InputError
from heart_mm.evaluation.protocols import DEFAULT_PROTOCOL, PROTOCOLS
lazy from heart_mm.apis.report import write_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'inputs',
        nargs='+',
        type=Path,
        metavar='RUN-or-TUBES',
        help="a run's --work-dir, files of predictions, or both",
    )
    parser.add_argument('--gt', metavar='TUBES', help='true tubes to score against')
    parser.add_argument('--out', metavar='PAGE.html', help='(default: in or beside the input)')
    parser.add_argument('--protocol', choices=list(PROTOCOLS), default=DEFAULT_PROTOCOL)
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    runs = [path for path in args.inputs if path.is_dir()]
    if len(runs) > 1:
        raise InputError(f'{runs[1]}: a page shows one run. Report on each apart.')
    predictions = [path for path in args.inputs if path not in runs]
    with redirect_stdout(sys.stderr):  # MMEngine logs to standard output
        page = write_report(
            runs[0] if runs else None, predictions, args.gt, args.out, args.protocol, args.overwrite
        )
    print(f'Wrote {page}')
