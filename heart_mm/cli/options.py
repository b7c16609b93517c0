"""The arguments that `train` and `test` share. They are MMAction2's."""

import argparse
import os
from typing import Any

lazy from mmengine.config import Config, DictAction

lazy from heart_mm.apis.configs import load_config


class ConfigOptions(argparse.Action):
    """MMEngine's `DictAction`, imported on use so that light commands start at once."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:

        if bare := [value for value in values if '=' not in value]:
            parser.error(f'{option} takes KEY=VALUE, not {bare[0]!r}')
        DictAction(self.option_strings, self.dest)(parser, namespace, values, option)


def add_cfg_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action=ConfigOptions,
        default={},
        metavar='KEY=VALUE',
        help='change settings of the config, such as train_cfg.source.steps=100',
    )


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', help='a config file, or a packaged name: heart/stcat_i2o')
    parser.add_argument('--work-dir', help='for logs and models (default: work_dirs/CONFIG)')
    add_cfg_options(parser)
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    parser.add_argument('--local_rank', '--local-rank', default='0', help=argparse.SUPPRESS)


def config_from(args: argparse.Namespace) -> Config:

    os.environ.setdefault('LOCAL_RANK', args.local_rank)
    cfg = load_config(args.config, args.cfg_options, args.work_dir)
    cfg.launcher = args.launcher
    return cfg
