import json
import re

import numpy as np

from heart_mm.apis.checking import check_data
from heart_mm.io.formats.hcstvg import read_hcstvg
from heart_mm.io.video import write_video
from tests.helpers import HEART_MM, numbered_video, run, write_json, write_lines
from tests.trees import vidstg_tree

GOOD = {'video': 'good.mp4', 'query': 'it', 'boxes': {'1': [-3, 2, 70, 9], '2': None}}


def test_every_problem_is_listed_by_its_line(tmp_path):
    numbered_video(tmp_path / 'good.mp4', 10)
    (tmp_path / 'text.mp4').write_text('not a video')
    noise = np.random.default_rng(0).integers(256, size=(9, 64, 64, 3), dtype=np.uint8)
    write_video(tmp_path / 'holed.mp4', noise, 25)
    with (tmp_path / 'holed.mp4').open('r+b') as file:
        file.seek(8000)
        file.write(bytes(9000))
    faults = [
        ({'video': 'gone.mp4'}, 'No such file'),
        ({'video': 'text.mp4'}, 'not a readable video'),
        ({'video': 'holed.mp4'}, r'holed\.mp4: .*re-encode'),
        ({'segment': [0, 30]}, 'ends at frame 9'),
        ({'span': [5, 2]}, 'ends before it starts'),
        ({'span': [4, 6]}, 'no box inside the span'),
        ({'boxes': {'1': [9, 9, 2, 2]}}, 'not width and height'),
        ({'boxes': {'1': [0.1, 0.1, 0.5, 0.5]}}, 'in pixels of this video'),
        ({'boxes': {'1': [2, 2, 9, 9], '3': [70, 2, 90, 9]}}, 'frame 3 covers none'),
        ({'query': ' '}, '"query" is missing or empty'),
        ({'query': 'a' * 5001}, 'the limit is 5,000'),
        ({'id': '0'}, 'is also at t.jsonl:1'),
    ]
    path = write_lines(tmp_path / 't.jsonl', GOOD, *(GOOD | fault for fault, _ in faults))
    path.write_text(path.read_text() + '{broken\n' + json.dumps(GOOD) + '\n')
    lines = run(HEART_MM, 'check-data', 't.jsonl', cwd=tmp_path, succeeds=False).stdout.splitlines()
    lines.sort(key=lambda line: int(line.split(':')[1]))
    messages = [*(message for _, message in faults), 'not valid JSON']
    for number, (line, message) in enumerate(zip(lines, messages, strict=True), start=2):
        assert re.match(rf't\.jsonl:{number}: .*{message}', line)

    done = run(HEART_MM, 'check-data', write_lines(tmp_path / 'fine.jsonl', GOOD), LC_ALL='C')
    assert done.stdout.startswith('No problems in 1 ')


def test_a_configs_data_is_checked_whole_and_counted(tmp_path, monkeypatch):
    monkeypatch.setenv('HEART_MM_DATA', str(tmp_path))
    vidstg_tree(tmp_path)
    counts = check_data('heart/stcat_i2o').problems
    assert [re.findall(r'gives (\d+) .* give ([\d,]+)\.', x) for x in counts] == [
        [('2', '3,226')],
        [('2', '3,726')],
    ]

    path = tmp_path / 'vidstg/annotations/train_annotations.json'
    indoor, outdoor = json.loads(path.read_text())
    silent = indoor | {'captions': [{'description': '', 'target_id': 0}]}
    early = indoor | {'temporal_gt': {'begin_fid': 0, 'end_fid': 2}, 'questions': []}
    write_json(path, [silent, early, indoor, outdoor])
    (tmp_path / 'vidor/video/0007/0002.mp4').write_bytes(b'')
    found = [x for x in check_data('heart/stcat_i2o').problems if x not in counts]
    expected = ['0: .*the sentence is', '1: the span .0, 1. is not', '3: .*not a readable video']
    for problem, pattern in zip(found, expected, strict=True):
        assert re.search(f'record {pattern}', problem)


def test_real_clips_and_containers_are_sound(clips, tmp_path):
    videos = [path for path in (clips / 'containers').iterdir() if path.suffix != '.md']
    listed = write_lines(tmp_path / 'q.jsonl', *({'video': str(v), 'query': 'it'} for v in videos))
    for path in (listed, *clips.glob('*.jsonl')):
        assert check_data(path).problems == []


def test_hcstvgs_long_clips_reversed_boxes_and_unpacked_parts(tmp_path):
    entry = dict(
        bbox=[[2, 2, 9, 9], [11, 11, -9, -9]],
        st_frame=1,
        img_num=20,
        caption='it',
        width=64,
        height=32,
    )
    write_json(tmp_path / 'val.json', {f'{n}_a.mp4': entry for n in range(12)})
    numbered_video(tmp_path / '0_a.mp4', 20)
    numbered_video(tmp_path / '1_a.mp4', 50)
    dataset = dict(
        type='HCSTVGDataset', ann_file=str(tmp_path / 'val.json'), video_root=str(tmp_path)
    )
    (tmp_path / 'c.py').write_text(f'test_dataloader = dict(dataset={dataset})')
    missing, too_long = check_data(tmp_path / 'c.py').problems
    assert re.search(r'Found 2 of the 12 videos .* split archive', missing)
    assert re.search(r'1_a\.mp4 has 50 frames, and its labels count 20', too_long)
    assert (
        read_hcstvg(tmp_path / 'val.json', tmp_path)[0].tube().boxes.tolist()
        == [[2, 2, 11, 11]] * 2
    )
