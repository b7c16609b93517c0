"""Find the tube of each sentence in a video, or of every query in a file."""

import argparse
import sys
from contextlib import redirect_stdout

from heart_mm.apis.queries import read_queries
from heart_mm.cli.options import add_cfg_options
from heart_mm.datasets.formats.tube_file import check_tube_file_name, tube_line, write_tube_file
from heart_mm.errors import InputError
from heart_mm.files import require_other_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('video', nargs='?', metavar='VIDEO')
    parser.add_argument('sentences', nargs='*', metavar='SENTENCE', help='each in quotes')
    parser.add_argument('--queries', metavar='TUBES', help='a tube file or CSV, in their place')
    parser.add_argument('--out', metavar='TUBES', help='(default: standard output)')
    parser.add_argument(
        '--checkpoint',
        metavar='M',
        help='an exported model or a training checkpoint (default: a pretrained detector)',
    )
    parser.add_argument('--render', metavar='OUT.mp4', help='draw the tubes over the video')
    parser.add_argument('--config', help='only for a base model of your own, or another detector')
    parser.add_argument('--device', help='(default: a GPU if there is one)')
    add_cfg_options(parser)


def run(args: argparse.Namespace) -> None:
    from heart_mm.visualization.render import check_render

    if bool(args.queries) == bool(args.video) or (args.video and not args.sentences):
        raise InputError('Give either a video and its sentences, or --queries.')
    records = (
        read_queries(args.queries) if args.queries else read_queries(args.video, args.sentences)
    )
    if args.out:
        check_tube_file_name(args.out)
        require_other_file(args.out, args.queries, args.checkpoint, *{r.video for r in records})
    if args.render:
        check_render(args.render, records)

    with redirect_stdout(sys.stderr):  # MMEngine logs to standard output
        from heart_mm.apis.inferencer import TubeInferencer

        inferencer = TubeInferencer(args.config, args.checkpoint, args.device, args.cfg_options)
        is_batch = bool(args.queries)
        results = inferencer(
            records,
            render=args.render,
            keep_going=is_batch,
            progress=is_batch,
            return_datasamples=True,
        )
    if args.out:
        write_tube_file(args.out, results['predictions'])
    else:
        lines = ''.join(tube_line(record) + '\n' for record in results['predictions'])
        sys.stdout.buffer.write(lines.encode())  # a tube file is UTF-8 in every locale
    if errors := results['errors']:
        raise InputError('\n'.join([*errors, f'{len(errors)} queries were written with no tube.']))
