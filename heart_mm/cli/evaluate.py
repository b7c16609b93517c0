"""Score a tube file of predictions against one of true tubes."""

import argparse
import json
import sys

from heart_mm.evaluation.protocols import DEFAULT_PROTOCOL, OBJECT_PROTOCOLS, PROTOCOLS
from heart_mm.evaluation.scores import format_table
from heart_mm.evaluation.tube_files import evaluate_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--gt', required=True, metavar='TUBES', help='the true tubes')
    parser.add_argument('--pred', required=True, metavar='TUBES', help='the predicted tubes')
    parser.add_argument(
        '--protocol', choices=[*PROTOCOLS, *OBJECT_PROTOCOLS], default=DEFAULT_PROTOCOL
    )
    parser.add_argument('--json', action='store_true', help='print one JSON object, unrounded')


def run(args: argparse.Namespace) -> None:
    results = evaluate_files(args.gt, args.pred, args.protocol)
    if count := results['unanswered']:
        rules = PROTOCOLS.get(args.protocol)
        fate = 'are left out' if rules and not rules.counts_unanswered else 'score 0'
        print(f'{count} of the samples have no prediction and {fate}', file=sys.stderr)
    if count := results['unmatched_predictions']:
        print(
            f'{count} of the predictions are of a video and sentence that {args.gt} lacks',
            file=sys.stderr,
        )
    if args.json:
        print(json.dumps(results))
    else:
        baseline = {'whole_clip': results['whole_clip']} if 'whole_clip' in results else {}
        print(format_table({'all': results, **results.get('kinds', {}), **baseline}))
