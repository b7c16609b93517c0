import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heart_mm.errors import InputError
from heart_mm.io.formats.tube_file import read_tube_file, tube_line, write_tube_file
from tests.helpers import write_lines
from tests.mutation import mutated_bytes, mutated_json

BARE = {'video': 'a.mp4', 'query': 'a dog'}


def test_a_full_line_and_a_bare_one(tmp_path):
    full = {
        'id': 'dog-1',
        'video': 'park/dog.mp4',
        'query': 'the dog that jumps',
        'kind': 'Declarative',
        'segment': [0, 299],
        'span': [40, 50],
        'boxes': {'50': [20, 0, 40, 10], '40': [10, 0, 20, 10]},
        'score': 0.83,
        'camera': {'lens': 3},
    }
    path = write_lines(tmp_path / 't.jsonl', full, {'video': '/films/b.mp4', 'query': 'b'})
    first, second = read_tube_file(path)
    assert (first.id, first.video, first.kind) == (
        'dog-1',
        tmp_path / 'park/dog.mp4',
        'declarative',
    )
    assert (first.segment, first.tube().span, first.tube().score) == ((0, 299), (40, 50), 0.83)
    assert first.tube().boxes_at(np.array([45])).tolist() == [[15, 0, 30, 10]]
    assert first.extra == {'camera': {'lens': 3}}
    assert (second.id, second.video, second.tube()) == ('1', Path('/films/b.mp4'), None)


words = st.text(min_size=1).map(str.strip).filter(bool)
corner = st.floats(0, 5000)
box = st.tuples(corner, corner, corner, corner).map(sorted)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(words, words, st.dictionaries(st.integers(0, 900), st.none() | box, min_size=1))
def test_round_trip(tmp_path_factory, name, query, boxes):
    folder = tmp_path_factory.mktemp('round')
    row = {'id': name, 'video': 'clips/a b.mp4', 'query': query, 'span': [min(boxes), max(boxes)]}
    row |= {'boxes': {str(frame): box for frame, box in boxes.items()}, 'note': [1, None]}
    write_tube_file(folder / 'out.jsonl', read_tube_file(write_lines(folder / 'in.jsonl', row)))
    assert json.loads((folder / 'out.jsonl').read_text(encoding='utf-8')) == row
    assert read_tube_file(folder / 'out.jsonl')[0].query == query


def test_videos_are_still_found_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tube_file('deep/out.jsonl', read_tube_file(write_lines(Path('in.jsonl'), BARE)))
    assert read_tube_file('deep/out.jsonl')[0].video == tmp_path / 'a.mp4'


@pytest.mark.parametrize(
    'text',
    [
        'video,query\na.mp4,"a dog, brown"\nb.mp4,=a café\n',
        '\ufeffvideo,query\r\na.mp4,"a dog, brown"\r\nb.mp4,=a café',
        'video,query\ra.mp4,"a dog, brown"\rb.mp4,=a café\r',
        'sep=;\nVideo;QUERY\na.mp4;a dog, brown\n;\nb.mp4;=a café\n',
        'query\tvideo\t\na dog, brown\ta.mp4\t\n=a café\tb.mp4\t\n',
        'My clips, May\n\n video , query\na.mp4, "a dog, brown"\n\n b.mp4 ,=a café \n,\n',
        'video,query\na.mp4,"a dog, brown"\nvideo,query\nb.mp4,=a café\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / 't.CSV').write_bytes(text.encode())
    found = [(r.id, r.video.name, r.query) for r in read_tube_file(tmp_path / 't.CSV')]
    assert found == [('0', 'a.mp4', 'a dog, brown'), ('1', 'b.mp4', '=a café')]


@pytest.mark.parametrize(
    ('content', 'message'),
    [
        (b'video,query\na.mp4,a dog, brown\n', r't.csv:2: 3 cells .* quotes'),
        (b'video,query\na.mp4,"a dog\nb.mp4,a cat\n', r't.csv:2: not valid CSV'),
        (b'what,where\na.mp4,a dog\n', r't.csv: no header .* video,query'),
        (b'video,query,Query\na,b,c\n', r't.csv:1: two columns'),
        (b'video,query\na.mp4,a dog\nb.mp4,\n', r't.csv:3: "query" is missing'),
        ('video,query\na.mp4,café\n'.encode('cp1252'), r't.csv:2: not UTF-8'),
    ],
)
def test_bad_tables(tmp_path, content, message):
    (tmp_path / 't.csv').write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_tube_file(tmp_path / 't.csv')


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        ({'query': ' '}, '"query" is missing or empty'),
        ({'video': ['a.mp4']}, 'as text'),
        ({'id': 'first'}, r'also at .*t.jsonl:1'),
        ({'span': [5, 2]}, 'ends before it starts'),
        ({'span': [0.5, 2]}, 'frame number'),
        ({'span': [0, 10**12]}, 'frame number'),
        ({'span': [-1, 2]}, 'frame number'),
        ({'span': 4}, r'\[first frame, last frame\]'),
        ({'span': [0, 9], 'segment': [2, 20]}, 'leaves the segment'),
        ({'span': [0, 9], 'Span': [0, 9]}, 'twice'),
        ({'boxes': [[0, 0, 1, 1]]}, 'not an object'),
        ({'boxes': {'0': [50, 50, 10, 10]}}, 'not width and height'),
        ({'boxes': {'0': [0, 0, 1]}}, 'x1, y1, x2, y2'),
        ({'boxes': {'0': [0, 0, 1, float('nan')]}}, 'finite number'),
    ],
)
def test_a_bad_record_is_named_with_its_cure(tmp_path, change, message):
    path = write_lines(tmp_path / 't.jsonl', BARE | {'id': 'first'}, BARE | change)
    with pytest.raises(InputError, match=rf't\.jsonl:2: .*{message}'):
        read_tube_file(path)


def test_broken_json_is_named_by_line(tmp_path):
    (tmp_path / 't.jsonl').write_text(json.dumps(BARE) + '\n\n{"video": \n')
    with pytest.raises(InputError, match=r't\.jsonl:3: not valid JSON'):
        read_tube_file(tmp_path / 't.jsonl')


def test_answers_that_are_not_wanted_are_not_parsed(tmp_path):
    path = write_lines(tmp_path / 't.jsonl', BARE | {'span': 'soon', 'boxes': 7, 'segment': [1, 4]})
    (record,) = read_tube_file(path, with_answers=False)
    assert (record.tube(), record.segment) == (None, (1, 4))


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = write_lines(tmp_path / 't.jsonl', BARE)

    def records():
        yield from read_tube_file(path)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_tube_file(path, records())
    assert list(tmp_path.iterdir()) == [path]
    assert json.loads(path.read_text()) == BARE


@pytest.mark.parametrize(('name', 'count'), [('davis', 16), ('tracking', 17), ('mot', 37)])
def test_real_tube_files(clips, name, count):
    records = read_tube_file(clips / f'{name}.jsonl')
    assert len(records) == count
    assert all(record.video.is_file() and record.tube() for record in records)


VALID = BARE | {'id': 'a', 'segment': [0, 9], 'span': [1, 3], 'score': 0.5, 'fps': 25}
VALID |= {'boxes': {'1': [1, 2, 3, 4], '2': None, '3': [1.5, 2, 3, 4]}}
TABLE = b'id,video,query,span,start,end\na,a.mp4,"a dog, brown","[1, 2]",,\nb,b.mp4,it,,0:01,2.5\n'


@settings(max_examples=400, deadline=None, derandomize=True)
@given(
    st.tuples(st.just('t.csv'), mutated_bytes(TABLE))
    | st.tuples(st.just('t.jsonl'), mutated_bytes(json.dumps(VALID).encode()))
    | st.tuples(st.just('t.jsonl'), mutated_json(VALID).map(json.dumps).map(str.encode))
)
def test_a_changed_file_is_named_or_comes_back_as_it_was_read(tmp_path_factory, file):
    path, again = (tmp_path_factory.getbasetemp() / x for x in (file[0], 'again.jsonl'))
    path.write_bytes(file[1])
    try:
        records = read_tube_file(path)
    except InputError as error:
        assert str(error).startswith(str(path))
        return
    write_tube_file(again, records)
    assert [*map(tube_line, read_tube_file(again))] == [*map(tube_line, records)]
