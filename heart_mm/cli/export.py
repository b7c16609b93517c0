"""Turn a training checkpoint into one file that needs nothing else."""

import argparse

from heart_mm.cli.options import add_overwrite
lazy from heart_mm.models.files.stored_models import export_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', help='last.pth or source.pth of a training run')
    parser.add_argument('--out', required=True, metavar='M', help='such as model.safetensors')
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:

    export_model(args.checkpoint, args.out, args.overwrite)
    print(f'Wrote {args.out}')
