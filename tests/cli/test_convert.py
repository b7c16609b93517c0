import csv
import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from heart_mm.apis.converting import convert
from heart_mm.errors import InputError
from heart_mm.io.formats.tube_file import read_tube_file
from tests.helpers import HEART_MM, numbered_video, run, write_lines

TEXTS = ["=cmd|'/c calc'!A1", '<script>"a", b; =c', "'=quoted", '-1 zwei\nÄpfel', '@home']


def assert_same(path, other):
    for one, two in zip(read_tube_file(path), read_tube_file(other), strict=True):
        fields = 'id', 'query', 'kind', 'segment', 'extra'
        assert [getattr(one, x) for x in fields] == [getattr(two, x) for x in fields]
        assert one.video.resolve() == two.video.resolve()
        assert bool(one.tube()) == bool(two.tube())
        if tube := one.tube():
            assert (tube.span, tube.score) == (two.tube().span, two.tube().score)
            np.testing.assert_allclose(tube.dense()[1], two.tube().dense()[1], atol=1e-5)


def test_mot_lines_are_the_formats_and_no_cell_is_a_formula(tmp_path):
    boxes = {'4': [10, 20, 40, 60], '6': [12, 20, 43, 60], '7': None}
    rows = [{'id': text, 'video': 'a.mp4', 'query': text, 'take': [1]} for text in TEXTS]
    rows[1] |= {'boxes': boxes, 'score': 0.5, 'kind': 'x', 'segment': [0, 9]}
    write_lines(tmp_path / 't.jsonl', *rows)
    run(HEART_MM, 'convert', 't.jsonl', 'gt.txt', cwd=tmp_path)
    assert (tmp_path / 'gt.txt').read_text().splitlines() == [
        '5,1,10,20,30,40,1,1,1',
        '6,1,11,20,30.5,40,1,1,1',
        '7,1,12,20,31,40,1,1,1',
        '8,1,12,20,31,40,0,1,0',
    ]
    with (tmp_path / 'gt.csv').open(encoding='utf-8-sig', newline='') as file:
        assert not any(cell.startswith(tuple('=+-@')) for row in csv.reader(file) for cell in row)
    run(HEART_MM, 'convert', 'gt.txt', 'back.jsonl', cwd=tmp_path)
    assert_same(tmp_path / 't.jsonl', tmp_path / 'back.jsonl')
    (tmp_path / 'gt.txt').write_text('5,1,10,20,30,40\n')
    again = run(HEART_MM, 'convert', 't.jsonl', 'gt.txt', cwd=tmp_path, succeeds=False)
    assert 'gt.txt exists' in again.stderr


box = st.lists(st.floats(-50, 5000), min_size=4, max_size=4).map(sorted)
boxes = st.dictionaries(st.integers(0, 60), st.none() | box).filter(lambda x: any(x.values()))
videos = st.sampled_from(['a.mp4', 'b/a.mp4', 'A.mov', 'c d.mp4'])


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(videos, st.sampled_from(TEXTS), boxes), min_size=1, max_size=4))
def test_export_then_import_returns_the_same_tubes(tmp_path_factory, tubes):
    folder = tmp_path_factory.mktemp('mot')
    rows = (dict(zip(('video', 'query', 'boxes'), tube, strict=True)) for tube in tubes)
    convert(write_lines(folder / 't.jsonl', *rows), folder / 'mot')
    convert(folder / 'mot', folder / 'back.jsonl')
    assert_same(folder / 't.jsonl', folder / 'back.jsonl')


@pytest.mark.parametrize(
    'text',
    [
        '1,7,1.5,2,3,4,1,-1,-1,-1\n3,7,1.5,2,3,4,0.2,-1,-1,0\n1,2,0,0,1,1\n',
        '\ufeffframe;id;x;y;w;h\r\n3;7;1,5;2;3;4\r\n\r\n1;7;1,5;2;3;4;;\r\n',
        '1 7 1.5 2 3 4\n2 7 9 9 9 9 0 1 1.0\n3.0  7.0 1.5 2 3 4\n',
    ],
)
def test_other_tools_tracks_are_read(tmp_path, text):
    (tmp_path / 'gt.txt').write_bytes(text.encode())
    (tmp_path / 's.csv').write_text('Track;Query;Video;Score\n7;a dog;a.mp4;0,25\n')
    convert(tmp_path / 'gt.txt', tmp_path / 't.jsonl', tmp_path / 's.csv')
    found = json.loads((tmp_path / 't.jsonl').read_text())
    assert found['score'] == 0.25
    assert found['boxes'] == {'0': [1.5, 2, 4.5, 6], '1': None, '2': [1.5, 2, 4.5, 6]}


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('1,7,0,0,1,1\n0,7,0,0,1,1\n', r'gt\.txt:2: not a MOT line'),
        ('1,7,,0,1,1,1,1,1\n', r'gt\.txt:1: not a MOT line'),
        ('1,7,0,0,1\n', r'gt\.txt:1: not a MOT line'),
        ('1,7,0,0,1,1\n1,7,0,0,2,2\n', r'gt\.txt:2: a second box of track 7'),
        ('1,8,0,0,1,1\n', r'gt\.csv:2: .* has no track 7. Give one of \[8\]'),
    ],
)
def test_bad_tracks_are_named(tmp_path, text, message):
    (tmp_path / 'gt.txt').write_text(text)
    (tmp_path / 'gt.csv').write_text('video,query,track\na.mp4,a dog,7\n')
    with pytest.raises(InputError, match=message):
        convert(tmp_path / 'gt.txt', tmp_path / 't.jsonl')


def test_pycocotools_loads_the_coco_export(tmp_path):
    numbered_video(tmp_path / 'a.mp4', 9)
    rows = [
        {'video': 'a.mp4', 'query': TEXTS[1], 'boxes': {'1': [0, 2, 10, 8], '3': [4, 2, 14, 8]}},
        {'video': 'a.mp4', 'query': 'b', 'boxes': {'2': [1, 1, 2, 2], '4': None}, 'score': 0.25},
    ]
    convert(write_lines(tmp_path / 't.jsonl', *rows), tmp_path / 'coco.json')
    coco = COCO(tmp_path / 'coco.json')
    images = coco.loadImgs(coco.getImgIds())
    assert [(x['file_name'], x['width'], x['height']) for x in images] == [
        (f'a/00000{n}.jpg', 64, 32) for n in (2, 3, 4)
    ]
    shared = coco.loadAnns(coco.getAnnIds(images[1]['id']))
    assert [(x['bbox'], x['area'], x['caption']) for x in shared] == [
        ([2, 2, 10, 6], 60, TEXTS[1]),
        ([1, 1, 1, 1], 1, 'b'),
    ]


def test_real_tubes_come_back(clips, tmp_path):
    convert(clips / 'mot.jsonl', tmp_path / 'out')
    convert(shutil.move(tmp_path / 'out', tmp_path / 'moved'), tmp_path / 'back.jsonl')
    assert_same(clips / 'mot.jsonl', tmp_path / 'back.jsonl')


def test_a_tube_file_is_utf8_in_every_locale(tmp_path):
    source, out = tmp_path / 'a.csv', tmp_path / 'a.jsonl'
    source.write_text('video,query\na.mp4,café')
    run(HEART_MM, 'convert', source, out, LC_ALL='C', PYTHONUTF8=0, PYTHONCOERCECLOCALE=0)
    assert 'café' in out.read_text()
