"""Score a checkpoint on a config's test set."""

import argparse

lazy from mmengine.dist import is_main_process

from heart_mm.cli.options import add_config_arguments, add_overwrite, config_from
from heart_mm.evaluation.protocols import OBJECT_PROTOCOLS, PROTOCOLS
from heart_mm.evaluation.scores import format_table
lazy from heart_mm.apis.runs import test


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument('checkpoint', help='last.pth or source.pth of a run, or an exported model')
    parser.add_argument(
        '--protocol', choices=[*PROTOCOLS, *OBJECT_PROTOCOLS], help="(default: the config's)"
    )
    parser.add_argument('--dump', metavar='TUBES', help='write the predictions as a tube file')
    parser.add_argument('--show-dir', help='a folder for a video of each sample and its tubes')
    parser.add_argument('--show', action='store_true', help='show frames of each in a window')
    parser.add_argument('--interval', type=int, default=1, help='draw every n-th sample')
    parser.add_argument('--wait-time', type=float, default=2, help='seconds that --show waits')
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    cfg = config_from(args)

    if args.show or args.show_dir:
        hook = {'type': 'TubeVisualizationHook', 'enable': True, 'out_dir': args.show_dir}
        hook |= {
            name: getattr(args, name) for name in ('show', 'interval', 'wait_time', 'overwrite')
        }
        cfg.merge_from_dict({'default_hooks.visualization': hook})
    rows = test(cfg, args.checkpoint, args.dump, args.protocol, args.cfg_options, args.overwrite)
    if rows and is_main_process():
        print(format_table(rows))
