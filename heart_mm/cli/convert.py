"""Export tubes as MOT text or COCO JSON, or import MOT tracks with a CSV of sentences."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('source', metavar='IN', help='a tube file, a MOT .txt, or a MOT folder')
    parser.add_argument('out', metavar='OUT', help='a .jsonl, COCO .json, MOT .txt or MOT folder')
    parser.add_argument('--sentences', metavar='CSV', help='video, query and track, for MOT input')
    parser.add_argument('--overwrite', action='store_true', help='replace files that exist')


def run(args: argparse.Namespace) -> None:
    from heart_mm.apis.converting import convert

    for path in convert(args.source, args.out, args.sentences, args.overwrite):
        print(f'Wrote {path}')
