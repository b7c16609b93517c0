"""Arguments that several commands share. Those of `train` and `test` are MMAction2's."""

import argparse
import os
import re
from typing import Any

lazy from mmengine.config import Config, DictAction

lazy from heart_mm.apis.configs import load_config

INNER_SPACES = re.compile(r'(?<=[^ ,(\[]) +(?=[^ ,)\]])')


class ConfigOptions(argparse.Action):
    """As MMEngine's `DictAction`, which would drop the spaces of a path and split it at a comma."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        options = dict(getattr(namespace, self.dest))
        for key, is_pair, text in (value.partition('=') for value in values):
            if not is_pair:
                parser.error(f'{option} takes KEY=VALUE, not {key!r}')
            try:
                options[key] = _value(text)
            except AssertionError:
                parser.error(f'{option}: the brackets of {text!r} do not match')
        setattr(namespace, self.dest, options)


def _value(text: str) -> Any:
    if ',' in text and os.path.exists(text):
        return text
    return _with_spaces(
        DictAction._parse_iterable(INNER_SPACES.sub(lambda x: '\0' * len(x[0]), text))
    )


def _with_spaces(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_with_spaces, value))
    return value.replace('\0', ' ') if isinstance(value, str) else value


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--overwrite',
        action='store_true',
        help="also replace files that are not this command's own unchanged results",
    )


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
