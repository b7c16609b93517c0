"""`ground`, `export` and a base model of one's own, in real processes."""

import json
import re
import shlex

import numpy as np
import pytest
from PIL import Image

from heart_mm.evaluation.scores import score
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.io.video import Video
from tests.helpers import (
    EXAMPLE,
    HEART_MM,
    NO_VALIDATION,
    REPO,
    SHORT_RUN,
    as_arguments,
    frame_numbers,
    numbered_video,
    run,
    write_lines,
)


@pytest.fixture
def small(tiny_detector):
    return '--cfg-options', f'model.grounder.name={tiny_detector}'


def test_with_no_checkpoint_a_real_clip_is_grounded(clips, tmp_path):
    (truth,) = (r for r in read_tube_file(clips / 'davis.jsonl') if r.video.stem == 'car-shadow')
    done = run(HEART_MM, 'ground', truth.video, truth.query, 'a giraffe', cwd=tmp_path)
    (tmp_path / 'found.jsonl').write_text(done.stdout)
    car, giraffe = read_tube_file(tmp_path / 'found.jsonl')
    assert (car.video, car.query) == (truth.video, truth.query)
    assert score(truth, car.tube()).viou > 0.85
    assert car.tube().score > 10 * giraffe.tube().score


def test_a_render_keeps_every_frame_and_the_shape_and_shows_the_box(tmp_path, small):
    numbered_video(tmp_path / 'my clip.mp4', 14, (120, 160))
    command = HEART_MM, 'ground', 'my clip.mp4', 'a "chïen"', '--render', 'out/shown.mp4', *small
    row = json.loads(run(*command, cwd=tmp_path, PYTHONIOENCODING='ascii').stdout)
    assert (row['video'], row['query'], row['segment']) == ('my clip.mp4', 'a "chïen"', [0, 13])

    shown = Video(tmp_path / 'out/shown.mp4')
    frames, shape = shown.read(range(14))
    assert (len(shown), shape, shown.fps) == (14, (120, 160), 25)
    first = row['span'][0]
    left, top, right, _ = np.round(row['boxes'][str(first)]).astype(int)
    red, _, blue = frames[first, top : top + 2, left:right].mean(axis=(0, 1))
    assert red > blue + 50  # the video itself is black and white
    assert frame_numbers(frames[:, 100:104]) == list(range(14))


def test_a_file_of_queries_keeps_its_ids_and_survives_a_bad_video(tmp_path, small):
    numbered_video(tmp_path / 'good.mp4', 5)
    numbered_video(tmp_path / 'still.mp4', 1)
    (tmp_path / 'bad.mp4').write_text('not a video')
    (tmp_path / 'q.csv').write_text('ID;Video;Query\nb;bad.mp4;it\na;good.mp4;it\nc;still.mp4;it\n')
    command = HEART_MM, 'ground', '--queries', 'q.csv', '--out', 'found.jsonl', *small
    done = run(*command, cwd=tmp_path, succeeds=False)
    assert done.stdout == ''
    assert re.search(r'q\.csv:2: .*bad\.mp4: not a readable video', done.stderr)
    bad, good, still = read_tube_file(tmp_path / 'found.jsonl')
    assert [(r.id, r.answer is None) for r in (bad, good)] == [('b', True), ('a', False)]
    assert still.tube().span == (0, 0)


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ([], 'either a video and its sentences, or --queries'),
        (['v.mp4'], 'either a video and its sentences, or --queries'),
        (['w.mp4', 'it'], 'the video w.mp4 is missing'),
        (['v.mp4', ''], '"query" is missing or empty'),
        (['v.mp4', 'it', '--render', './v.mp4'], 'is also an input'),
        (['v.mp4', 'it', '--out', 'v.mp4'], 'is also an input'),
        (['--queries', 'q.jsonl', '--out', 'q.jsonl'], 'is also an input'),
        (['--queries', 'q.jsonl', '--out', 'found.csv'], 'Name a .jsonl file'),
        (['--queries', 'q.jsonl', '--out', 'v.mp4/found.jsonl'], 'cannot be written'),
    ],
)
def test_mistakes_are_named_and_cost_no_file(tmp_path, arguments, message):
    numbered_video(tmp_path / 'v.mp4', 2)
    write_lines(tmp_path / 'q.jsonl', {'video': 'v.mp4', 'query': 'it'})
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in run(HEART_MM, 'ground', *arguments, cwd=tmp_path, succeeds=False).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_manuals_own_model_trains_adapts_exports_and_grounds(tmp_path):
    page = (REPO / 'docs/adding-a-model.md').read_text()
    train, export, ground = (
        [HEART_MM, *shlex.split(line.replace('examples/own_model', str(EXAMPLE)))]
        for line in re.findall(r'^heart-mm (.*)', page, re.MULTILINE)
    )
    numbered_video(tmp_path / 'clip.mp4', 8)
    place = dict(cwd=tmp_path, PYTHONPATH=EXAMPLE)
    assert 'loss_gba' in run(*train, *as_arguments(SHORT_RUN | NO_VALIDATION), **place).stdout
    run(*export, cwd=tmp_path)
    assert json.loads(run(*ground, **place).stdout)['segment'] == [0, 7]


def test_one_bad_line_name_link_or_sentence_costs_only_itself(tmp_path, small):
    numbered_video(tmp_path / 'good.mp4', 5)
    (tmp_path / 'link.mp4').symlink_to('gone.mp4')
    rows = [
        'good.mp4,a',
        'caf\xe9.mp4,b',
        'link.mp4,c',
        f'good.mp4,{"dog " * 600}',
        'good.mp4,',
        'good.mp4,d, e',
        'good.mp4,f',
    ]
    (tmp_path / 'q.csv').write_bytes('\n'.join(['video,query', *rows]).encode('latin-1'))
    command = HEART_MM, 'ground', '--queries', 'q.csv', '--out', 'found.jsonl', *small
    done = run(*command, cwd=tmp_path, succeeds=False)
    assert sorted(re.findall(r'q\.csv:(\d)', done.stderr)) == list('34567')
    assert [x.query for x in read_tube_file(tmp_path / 'found.jsonl') if x.answer] == ['a', 'f']

    numbered_video(tmp_path / 'other.mp4', 5).rename(tmp_path / 'caf\udce9.mp4')
    done = run(HEART_MM, 'ground', '.', 'it', *small, cwd=tmp_path, succeeds=False)
    assert [bool(json.loads(x).get('span')) for x in done.stdout.splitlines()] == [True, False]
    assert re.search(r'(?s)caf.*Rename the file.*link\.mp4', done.stderr)


def test_each_video_is_named_when_none_can_be_read(tmp_path, small):
    rows = [{'video': f'{name}.mp4', 'query': 'it'} for name in 'ab']
    (tmp_path / 'a.mp4').write_text('no video')
    write_lines(tmp_path / 'q.jsonl', *rows)
    command = HEART_MM, 'ground', '--queries', 'q.jsonl', '--out', 'found.jsonl', *small
    assert re.search(
        r'(?s)a\.mp4: not a .*b\.mp4: No such', run(*command, cwd=tmp_path, succeeds=False).stderr
    )
    assert sorted(x.name for x in tmp_path.iterdir()) == ['a.mp4', 'found.jsonl', 'q.jsonl']


def test_damage_is_answered_around_and_said(cases, small):
    for name, said in (('cut-off.mkv', 'is cut off'), ('one-bad-frame.mp4', 'frame 80 is damaged')):
        done = run(HEART_MM, 'ground', cases / name, 'it', *small)
        assert json.loads(done.stdout)['boxes']
        assert done.stderr.count(f'heart-mm: {cases / name}: {said}') == 1


def test_a_folder_of_frames_keeps_its_rate_and_takes_no_render(tmp_path, small):
    (tmp_path / 'frames').mkdir()
    for number, frame in enumerate(Video(numbered_video(tmp_path / 'a.mp4', 6))):
        Image.fromarray(frame).save(tmp_path / f'frames/{number}.png')
    write_lines(
        tmp_path / 'q.jsonl', {'video': 'frames', 'query': 'it', 'fps': 2, 'width': 9, 'height': 9}
    )
    command = HEART_MM, 'ground', '--queries', 'q.jsonl', *small, '--render'
    row = json.loads(run(*command, 'shown.mp4', cwd=tmp_path).stdout)
    assert Video(tmp_path / 'shown.mp4').seconds((0, 5)) == pytest.approx((0, 3))
    assert (row['width'], row['height']) == (64, 32)
    assert 'among the frames' in run(*command, 'frames/x.mp4', cwd=tmp_path, succeeds=False).stderr
    (tmp_path / 'shown.mp4').move_into(tmp_path / 'frames')
    done = run(HEART_MM, 'ground', 'frames', 'it', cwd=tmp_path, succeeds=False)
    assert 'holds 6 frames, and also the video' in done.stderr
