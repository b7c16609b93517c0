"""Find the tube of each sentence in a video, or of every query in a file."""

import argparse
import sys
from contextlib import redirect_stdout

from heart_mm.apis.queries import read_queries, videos_below
from heart_mm.cli.options import add_cfg_options
from heart_mm.datasets.formats.tube_file import check_tube_file_name, read_tube_file, with_noun
from heart_mm.errors import InputError
from heart_mm.files import require_other_file
lazy from heart_mm.apis.batches import ground_into, ground_to_stream
lazy from heart_mm.apis.inferencer import TubeInferencer
lazy from heart_mm.visualization.render import check_render, render_tubes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'video',
        nargs='?',
        metavar='VIDEO',
        help='a file, a folder of frames, or a folder of videos to rank',
    )
    parser.add_argument('sentences', nargs='*', metavar='SENTENCE', help='each in quotes')
    parser.add_argument('--queries', metavar='TUBES', help='a tube file or CSV, in their place')
    parser.add_argument('--out', metavar='TUBES', help='(default: standard output)')
    parser.add_argument(
        '--checkpoint',
        metavar='M',
        help='an exported model or a training checkpoint (default: a pretrained detector)',
    )
    parser.add_argument(
        '--noun', help="what a weakly supervised model's tubes follow (default: each first noun)"
    )
    parser.add_argument('--render', metavar='OUT.mp4', help='draw the tubes over the video')
    parser.add_argument(
        '--window',
        type=float,
        metavar='SECONDS',
        help="search a long video in windows of this length; 0 does not (default: the model's)",
    )
    parser.add_argument('--config', help='only for a base model of your own, or another detector')
    parser.add_argument('--device', help='(default: a GPU if there is one)')
    add_cfg_options(parser)


def run(args: argparse.Namespace) -> None:

    if bool(args.queries) == bool(args.video) or (args.video and not args.sentences):
        raise InputError('Give either a video and its sentences, or --queries.')
    records = (
        read_queries(args.queries) if args.queries else read_queries(args.video, args.sentences)
    )
    if args.noun:
        records = [record if record.noun else with_noun(record, args.noun) for record in records]
    if args.out:
        check_tube_file_name(args.out)
        require_other_file(args.out, args.queries, args.checkpoint, *{r.video for r in records})
    if args.render:
        check_render(args.render, records)

    with redirect_stdout(sys.stderr):  # MMEngine logs to standard output
        model = TubeInferencer(
            args.config, args.checkpoint, args.device, args.cfg_options, args.window
        )
    if args.noun and not model.follows_nouns:
        raise InputError('--noun is for a weakly supervised model. Put it into the sentence.')
    is_ranked = bool(args.video and videos_below(args.video))
    job = model, records, is_ranked or bool(args.queries), is_ranked
    if args.out:
        errors = ground_into(args.out, *job)
        found = read_tube_file(args.out) if args.render else []
    else:  # a tube file is UTF-8 in every locale
        errors, found = ground_to_stream(sys.stdout.buffer, *job, keep=bool(args.render))
    if errors:
        raise InputError('\n'.join([*errors, f'{len(errors)} queries were written with no tube.']))
    if args.render:
        render_tubes(args.render, found)
