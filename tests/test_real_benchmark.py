"""The command that runs the table on real footage, here on a few numbered videos."""

import sys

import numpy as np
import pytest

from benchmarks.real.cameras import CAMERAS
from benchmarks.real.footage import tube_file
from benchmarks.real.page import tables
from benchmarks.real.rows import ROWS, runs_of, scored_sets
from heart_mm.apis.configs import packaged_configs
from heart_mm.io.files import read_json, write_json
from heart_mm.io.formats.tube_file import read_tube_file
from heart_mm.io.video import Video
from tests.helpers import (
    REPO,
    as_arguments,
    frame_numbers,
    numbered_video,
    run,
    small_head,
    write_lines,
)


@pytest.fixture(scope='module')
def data(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp('sets'), []
    for n in range(8):
        video = numbered_video(folder / f'{n}.mp4', 8 + n).name
        boxes = {str(t): [0, 0, 64, 32] for t in (2, 3 + n)}
        query = ('a bird flies', 'a drone flies')[n % 2]
        rows.append(
            dict(id=str(n), video=video, query=query, boxes=boxes, label=query, group=str(n))
        )
    for name in ('indoor', 'outdoor'):
        write_lines(folder / f'{name}.jsonl', *rows)
    return folder


@pytest.mark.parametrize('how', ['after', 'beside'])
def test_a_joined_clips_tube_holds_its_own_frames(data, tmp_path, how):
    records = read_tube_file(tube_file(f'outdoor.{how}', data, tmp_path))
    assert len({x.video for x in records}) == len({(x.video, x.query) for x in records}) / 2 == 4
    for record in records:
        frames, boxes = record.tube().dense()
        left, _, right, _ = boxes[0].astype(int)
        shown = frame_numbers(Video.of(record).read(frames)[0][:, :, left:right])
        assert shown == [*range(2, 4 + int(record.id))]


def test_no_group_is_on_both_sides_and_a_camera_moves_no_box(data, tmp_path):
    for camera in CAMERAS:
        seen, unseen = (
            read_tube_file(tube_file(f'outdoor.{camera}.{x}', data, tmp_path))
            for x in ('seen', 'unseen')
        )
        assert ([x.id for x in unseen], len(seen)) == (['2', '3'], 6)
        filmed, plain = (np.array([*Video(x)]) for x in (seen[0].video, data / '0.mp4'))
        assert abs(np.corrcoef(filmed[..., 1].ravel(), plain[..., 1].ravel())[0, 1]) > 0.8
        assert np.abs(filmed - plain.astype(int)).mean() > 20


def test_a_run_brings_its_source_model_and_is_not_done_twice(
    data, tmp_path, tiny_detector, tiny_encoder
):
    options = {'train_cfg.source.steps': 2, 'train_cfg.adaptation.steps': 2}
    options |= small_head(tiny_detector, tiny_encoder)
    command = sys.executable, '-m', 'benchmarks.real', data, '--work-dir', tmp_path, '--jobs', 1
    command += '--only', 'default-indoor-1', 'oracle-indoor-1', *as_arguments(options)
    assert '| Default recipe |  |  | ' in run(*command, cwd=REPO).stdout
    scores = read_json(tmp_path / 'results/default-indoor-1.json')['scores']['indoor']
    assert {part: len(own) for part, own in scores.items()} == {'seen': 6, 'unseen': 2}
    assert not run(*command, cwd=REPO).stderr


def test_the_tables_on_a_worked_example(tmp_path):
    assert {row.config for row in ROWS.values()} <= set(packaged_configs())
    for each in (each for row in ROWS for each in runs_of(row)):
        x = {'default': 0.6, 'oracle': 0.7}.get(each.row, 0.5) + each.seed / 100
        parts = {'seen': [[x, 1]] * 3, 'unseen': [[x - 0.2, 1]]}
        scores = {s: {k: parts.get(k, [[0, 0]]) for k in scored_sets(s)} for s in each.shifts}
        checks = [dict(name=name, samples=50, score=y) for name, y in (('a', 0.5), ('b', 0.53))]
        write_json(
            each.result(tmp_path), dict(scores=scores, health=dict(chosen='b', checks=checks))
        )
    lines = tables(tmp_path).splitlines()
    assert '| Default recipe |' + ' 56.0 ± 1.0 |' * 5 in lines
    assert '| Oracle |' + '  | 51.0 ± 1.0 |' * 3 in lines
    assert '| Night | b, b, b | +3.0, +3.0, +3.0 |' + ' +10.0, +10.0, +10.0 |' * 2 + '  |' in lines
