"""Encode footage once, so that any sentence about it is answered at once."""

import argparse
import re
import sys
from contextlib import redirect_stdout
from datetime import timedelta

from heart_mm.cli.options import add_cfg_options
from heart_mm.errors import InputError
lazy from heart_mm.apis.index import index, stored_sizes
lazy from heart_mm.io.feature_store import FeatureStore
lazy from heart_mm.io.progress import progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'paths',
        nargs='*',
        metavar='PATH',
        help='a video, a folder of videos or of frames, or a tube file',
    )
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        '--show', action='store_true', help='say what is stored, of PATH or in all'
    )
    instead.add_argument(
        '--clear', action='store_true', help='remove what is stored of PATH, or all'
    )
    parser.add_argument(
        '--shard',
        type=_shard,
        default=(1, 1),
        metavar='I/N',
        help='only the I-th of every N videos',
    )
    parser.add_argument(
        '--checkpoint', metavar='M', help='a model made from the pretrained detector'
    )
    parser.add_argument('--config', help='for another detector')
    parser.add_argument('--device', help='(default: a GPU if there is one)')
    add_cfg_options(parser)


def run(args: argparse.Namespace) -> None:
    problems: list[str] = []
    store = FeatureStore.default()
    if args.show or args.clear:
        for path, (group, size) in (
            stored_sizes(args.paths, problems) if args.paths else {}
        ).items():
            if args.clear:
                store.clear(group)
            print(f'{"Removed" * args.clear}{size / 1e6:9.1f} MB  {path}')
        if args.clear and not args.paths:
            store.clear()
    elif args.paths:
        settings = args.config, args.checkpoint, args.device, args.cfg_options, args.shard
        with progress_bar('Indexing') as on_progress, redirect_stdout(sys.stderr):
            videos, seconds, new, problems = index(args.paths, *settings, on_progress)
        print(
            f'Indexed {videos:,} videos: {_clock(seconds)} of footage, '
            f'of which {_clock(new)} was new.'
        )
    else:
        raise InputError('Give the footage to index, or --show or --clear.')
    sizes = store.sizes()
    videos = sum(not group.startswith('.') for group in sizes)
    print(
        f'{store.folder} holds {sum(sizes.values()) / 1e6:,.1f} MB about {videos:,} videos, '
        f'and may grow to {store.max_bytes / 1e9:g} GB.'
    )
    if problems:
        raise InputError('\n'.join([*problems, f'{len(problems):,} could not be read.']))


def _shard(text: str) -> tuple[int, int]:
    if (match := re.fullmatch(r'(\d+)/(\d+)', text)) and 1 <= int(match[1]) <= int(match[2]):
        return int(match[1]), int(match[2])
    raise argparse.ArgumentTypeError('give I/N with I from 1 to N, such as 1/4')


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
