"""Find the tube of each sentence in a video, or of every query in a file."""

import argparse
import sys
from contextlib import nullcontext, redirect_stdout

from heart_mm.cli.options import add_cfg_options, add_overwrite
from heart_mm.errors import InputError
from heart_mm.io.formats.tube_file import check_tube_file_name, read_tube_file, with_noun
from heart_mm.io.outputs import Output
from heart_mm.io.queries import read_queries, videos_below
lazy from heart_mm.apis.searchers import open_searcher
lazy from heart_mm.io.progress import progress_bar
lazy from heart_mm.search.answers import Answerer
lazy from heart_mm.search.batches import ground_into, ground_to_stream
lazy from heart_mm.visualization.render import render_output, render_tubes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'video',
        nargs='?',
        metavar='VIDEO',
        help='a file, a folder of frames, or a folder of videos to rank',
    )
    parser.add_argument('sentences', nargs='*', metavar='SENTENCE', help='each in quotes')
    parser.add_argument(
        '--queries', metavar='TUBES', help='a tube file, CSV or .xlsx, in their place'
    )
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
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    if bool(args.queries) == bool(args.video) or (args.video and not args.sentences):
        raise InputError('Give either a video and its sentences, or --queries.')
    is_ranked = bool(args.video and videos_below(args.video))
    errors: list[str] = []
    is_batch = is_ranked or bool(args.queries)
    records = read_queries(
        args.queries or args.video, args.sentences or None, errors if is_batch else None
    )
    if args.noun:
        records = [record if record.noun else with_noun(record, args.noun) for record in records]
    out = render = None
    if args.out:
        check_tube_file_name(args.out)
        inputs = args.queries, args.checkpoint, args.config, *{r.video for r in records}
        out = Output(args.out, 'ground', inputs, args.overwrite)
    if args.render:
        render = render_output(args.render, records, args.overwrite)
    if render and out and render.target == out.target:
        raise InputError(f'{args.out} is named by both --out and --render. Name two files.')

    with out.held() if out else nullcontext(), render.held() if render else nullcontext():
        with redirect_stdout(sys.stderr):  # MMEngine logs to standard output
            searcher = open_searcher(args.config, args.checkpoint, args.device, args.cfg_options)
        if args.noun and not searcher.follows_nouns:
            raise InputError('--noun is for a weakly supervised model. Put it into the sentence.')
        stream = sys.stdout.buffer  # a tube file is UTF-8 in every locale
        with progress_bar('Grounding') as on_progress, redirect_stdout(sys.stderr):
            answerer = Answerer(searcher, args.window, is_batch or len(records) > 1, on_progress)
            job = answerer, records, is_ranked
            if out and not out.is_stream:
                failures = ground_into(out, *job)
                found = read_tube_file(out.path) if render else []
            else:
                with out.path.open('ab') if out else nullcontext(stream) as lines:
                    failures, found = ground_to_stream(
                        lines, *job, bool(render), None if out else '.'
                    )
        if render and any(record.answer for record in found):
            render_tubes(render, found)
    if errors or failures:
        counts = [f'{len(errors):,} lines could not be read.'] * bool(errors)
        counts += [f'{len(failures):,} queries were written with no tube.'] * bool(failures)
        raise InputError('\n'.join([*errors, *failures, ' '.join(counts)]))
