"""Export tubes as MOT text or COCO JSON, or import MOT tracks or YouCook2's boxes."""

import argparse

from heart_mm.cli.options import add_overwrite
lazy from heart_mm.apis.converting import convert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'source', metavar='IN', help="a tube file, a MOT .txt, .zip or folder, or YouCook2's boxes"
    )
    parser.add_argument(
        'out', metavar='OUT', help='a .jsonl, COCO .json, or MOT .txt, .zip or folder'
    )
    parser.add_argument(
        '--sentences', metavar='FILE', help="MOT's video, query and track, or YouCook2's segments"
    )
    parser.add_argument('--videos', metavar='FOLDER', help="YouCook2's videos")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:

    for path in convert(args.source, args.out, args.sentences, args.overwrite, args.videos):
        print(f'Wrote {path}')
