"""Read a checkpoint of the authors of STCAT, TubeDETR or MDETR."""

import argparse

from heart_mm.cli.options import add_overwrite
lazy from heart_mm.apis.importing import import_weights


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('file', help='as their code saves it')
    parser.add_argument('--out', required=True, metavar='M', help='such as model.safetensors')
    parser.add_argument(
        '--resolution', type=int, help="the short side (default: the file's, or 448 for STCAT)"
    )
    parser.add_argument('--stride', type=int, help="of TubeDETR (default: the file's)")
    parser.add_argument(
        '--text-encoder',
        metavar='FOLDER',
        help="RoBERTa's config and tokenizer (default: from huggingface.co)",
    )
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:

    settings = args.resolution, args.stride, args.text_encoder
    print(import_weights(args.file, args.out, *settings, args.overwrite))
    print(f'Wrote {args.out}')
