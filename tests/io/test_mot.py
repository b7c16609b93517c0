"""Export, correct in an annotation tool, import."""

import json
import re
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heart_mm.apis.converting import convert
from heart_mm.errors import InputError, InputWarning
from heart_mm.io.formats.tube_file import read_tube_file
from tests.helpers import write_lines
from tests.mutation import mutated_bytes

SPANS = {'late': (30, 70), 'early': (0, 50), 'also early': (0, 20)}


def box(name, frame):
    left = frame + 100 * list(SPANS).index(name)
    return [left, 10, left + 40, 60]


@pytest.fixture
def tracks(tmp_path):
    rows = [
        {'video': 'a.mp4', 'query': name, 'boxes': {x: box(name, x) for x in span}}
        for name, span in SPANS.items()
    ]
    rows[0]['span'] = [30, 72]
    convert(write_lines(tmp_path / 't.jsonl', *rows), tmp_path / 'tracks')
    return tmp_path / 'tracks'


def through_cvat(path, edit):
    """As its MOT format does: tracks count by first appearance, and no box is ignored."""
    with zipfile.ZipFile(path) as archive:
        assert archive.read('gt/labels.txt') == b'object\n'
        rows = np.loadtxt(archive.open('gt/gt.txt'), delimiter=',')
    rows = edit(rows)
    numbers, lines = {}, []
    for frame, track, *place, _, _, visibility in rows[rows[:, 0].argsort(kind='stable')].tolist():
        cells = int(frame), numbers.setdefault(track, len(numbers) + 1), *place, 1, 1, visibility
        lines.append(','.join(map(str, cells)) + '\r\n')
    with zipfile.ZipFile(path, 'w') as archive:
        archive.writestr('gt/gt.txt', ''.join(lines))
        archive.writestr('gt/labels.txt', 'object')


def imported(tracks):
    convert(tracks, tracks.parent / 'back.jsonl')
    return {x.query: x.tube() for x in read_tube_file(tracks.parent / 'back.jsonl')}


def start_later(rows):
    return rows[(rows[:, 1] != 1) | (rows[:, 0] > 40)]


def nudge(rows):
    return start_later(rows) + np.array([0, 0, 3, 2, 1, 1, 0, 0, 0])


def split(rows):
    rows[(rows[:, 1] == 1) & (rows[:, 0] > 10), 1] = 9
    rows[(rows[:, 1] == 3) & (rows[:, 0] > 65), 1] = 8
    return rows


@pytest.mark.parametrize(
    ('edit', 'start'), [(np.copy, 0), (start_later, 40), (nudge, 40), (split, 0)]
)
def test_each_sentence_keeps_its_tube(tracks, edit, start):
    through_cvat(tracks / 'a.zip', edit)
    found = imported(tracks)
    assert [x.span for x in found.values()] == [(30, 72), (start, 50), (0, 20)]
    for name, tube in found.items():
        frames, boxes = tube.visible()
        assert frames[-1] == SPANS[name][1] == frames[0] + len(frames) - 1
        np.testing.assert_allclose(boxes, [box(name, x) for x in frames], atol=4.1)


def test_a_track_that_is_drawn_anew_or_named_in_the_table(tracks):
    def move(rows):
        rows[rows[:, 1] == 2, 3] += 500
        return rows

    through_cvat(tracks / 'a.zip', move)
    assert imported(tracks)['also early'].boxes[0, 1] == 510
    table = tracks / 'sentences.csv'
    swapped = re.sub(r'txt","([12])"', lambda x: f'txt","{3 - int(x[1])}"', table.read_text())
    table.write_text(swapped)
    assert imported(tracks)['early'].boxes[0, 1] == 510


def test_a_deleted_track_and_two_corrections_are_named(tracks):
    through_cvat(tracks / 'a.zip', lambda rows: rows[rows[:, 1] != 1])
    with pytest.raises(InputError, match=r'sentences\.csv:3: .* has no track like its tube'):
        imported(tracks)
    (tracks / 'a/gt/gt.txt').write_text('1,1,0,0,9,9\n')
    with pytest.raises(InputError, match=r'gt\.txt and .*a\.zip differ'):
        imported(tracks)


def read(folder, text, track):
    (folder / 'gt.txt').write_text(text)
    (folder / 'gt.csv').write_text(f'video,query,track\na.mp4,a dog,"{track}"\n')
    convert(folder / 'gt.txt', folder / 't.jsonl')
    return read_tube_file(folder / 't.jsonl')[0].tube()


def test_a_sentence_names_the_tracks_of_two_jobs(tmp_path):
    text = ''.join(
        f'{x},{n},{x},0,30,30\n' for n, ends in ((1, (1, 42)), (2, (41, 72))) for x in range(*ends)
    )
    assert len(read(tmp_path, text, '1,2').visible()[0]) == 71
    with pytest.warns(InputWarning, match='track 2 goes on from its tube'):
        assert read(tmp_path, text, '1').span == (0, 40)
    with pytest.raises(InputError, match='in different places on frame 1'):
        read(tmp_path, '1,1,0,0,9,9\n1,2,50,0,9,9\n', '1 + 2')


def test_occluded_ignored_untracked_and_named_classes(tmp_path):
    text = (
        '1,3,8,16,32,12,1,forklift,1\n2,3,8,16,32,12,1,1,0.0\n3,3,8,16,32,12,0,1,1\n'
        '4,3,8,16,32,12,1,1,1\n5,3,8,16,32,12,0,1,1\n1,-1,0,0,5,5,1,1,1\n1,-1,9,9,5,5,1,1,1\n'
        '1,4,0,0,5,5,0,7,1\n'
    )
    tube = read(tmp_path, text, 3)
    assert (tube.span, tube.visible()[0].tolist()) == ((0, 3), [0, 1, 3])
    with pytest.raises(InputError, match=r'track 4 .* has confidence 0'):
        read(tmp_path, text, 4)


def test_two_videos_of_one_name_do_not_share_a_file(tmp_path):
    (tmp_path / 'clip.txt').write_text('1,1,0,0,9,9\n')
    (tmp_path / 'sentences.csv').write_text('video,query,track\nc1/clip.mp4,a,1\nc2/clip.mp4,b,1')
    with pytest.raises(InputError, match=r'would both read .*clip\.txt'):
        convert(tmp_path, tmp_path / 't.jsonl')


@pytest.mark.parametrize('indent', [None, 2])
def test_another_tools_json_is_told_the_formats(tmp_path, indent):
    tasks = [{'id': 1, 'data': {'video': 'a.mp4'}, 'annotations': []}]
    (tmp_path / 'export.json').write_text(json.dumps(tasks, indent=indent))
    with pytest.raises(InputError, match=r'It reads a tube file .* MOT'):
        convert(tmp_path / 'export.json', tmp_path / 't.jsonl')


TEXT = b'1,1,1.5,2,3,4,1,1,1\n2,1,1,2,3,4,1,1,0\n4,1,1,2,3,4,0,1,0\n1,2,9,9,5,5,1,1,1\n'
TABLE = b'video,query,track,exported\na.mp4,a,1,"[1,[0,3],[0,1.5,2,4.5,6]]"\na.mp4,b,2,\n'


@pytest.mark.filterwarnings('ignore::heart_mm.errors.InputWarning')
@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    st.tuples(mutated_bytes(TEXT), st.just(TABLE)) | st.tuples(st.just(TEXT), mutated_bytes(TABLE))
)
def test_changed_files_are_named_or_give_a_sound_tube_file(tmp_path_factory, contents):
    folder = tmp_path_factory.getbasetemp()
    for name, content in zip(('gt.txt', 'gt.csv'), contents, strict=True):
        (folder / name).write_bytes(content)
    try:
        convert(folder / 'gt.txt', folder / 'mot.jsonl', overwrite=True)
    except InputError as error:
        assert str(error).startswith(str(folder / 'gt.'))
        return
    tubes = [x.tube() for x in read_tube_file(folder / 'mot.jsonl')]
    assert all(len(tube.visible()[0]) for tube in tubes if tube)


def imported_lefts(folder, text):
    (folder / 'a.txt').write_text(text)
    (folder / 'a.csv').write_text('video,query,track\na.mp4,it,1')
    (record,) = read_tube_file(*convert(folder / 'a.txt', folder / 'a.jsonl'))
    return record.tube().boxes[:, 0].tolist()


@pytest.mark.parametrize(
    ('text', 'lefts'),
    [
        ('1,1,"1,042.5",1,9,9,1,"car, red",1', [1042.5]),
        ('1,1,"1,042",1,9,9\n2,1,8.5,1,9,9', [1042, 8.5]),
        ('1,1,"1,042",1,9,9\n2,1,"8,5",1,9,9', [1.042, 8.5]),
        ('1;1;1.042,5;1;9;9\n2;1;1.043;1;9;9', [1042.5, 1043]),
        ('1;1;1,042;1;9;9', [1.042]),
        ('1,1,1.042,1,9,9', [1.042]),
        ('"1,1,8,1,9,9"', [8]),
    ],
)
def test_a_files_own_numbers_tell_its_decimal_sign(tmp_path, text, lefts):
    assert imported_lefts(tmp_path, text) == lefts


@pytest.mark.parametrize(
    ('text', 'message'),
    [('1,1,"1,042",1,9,9', 'the comma in 1,042 may be'), ('1,1,8,1,n/a,9', "its width is 'n/a'")],
)
def test_a_number_that_cannot_be_read_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=rf'a\.txt:1: .*{message}'):
        imported_lefts(tmp_path, text)
