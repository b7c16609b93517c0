"""Score a checkpoint on a config's test set."""

import argparse

from heart_mm.cli.options import add_config_arguments, config_from
from heart_mm.evaluation.scores import format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument('checkpoint', help='last.pth or source.pth of a training run')
    parser.add_argument('--dump', metavar='TUBES', help='write the predictions as a tube file')


def run(args: argparse.Namespace) -> None:
    cfg = config_from(args)
    from mmengine.dist import is_main_process

    from heart_mm.apis.runs import test

    rows = test(cfg, args.checkpoint, args.dump)
    if rows and is_main_process():
        print(format_table(rows))
