"""Score a checkpoint on a config's test set."""

import argparse

from heart_mm.cli.options import add_config_arguments, config_from
from heart_mm.evaluation.protocols import PROTOCOLS
from heart_mm.evaluation.scores import format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument('checkpoint', help='last.pth or source.pth of a run, or an exported model')
    parser.add_argument('--protocol', choices=list(PROTOCOLS), help="(default: the config's)")
    parser.add_argument('--dump', metavar='TUBES', help='write the predictions as a tube file')


def run(args: argparse.Namespace) -> None:
    cfg = config_from(args)
    from mmengine.dist import is_main_process

    from heart_mm.apis.runs import test

    rows = test(cfg, args.checkpoint, args.dump, args.protocol, args.cfg_options)
    if rows and is_main_process():
        print(format_table(rows))
