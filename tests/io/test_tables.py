"""Headers, quotes, paths and times, as people type them into a CSV file or a workbook."""

import datetime

import pytest
from openpyxl import Workbook

from heart_mm.errors import InputError
from heart_mm.io.formats.tube_file import read_tube_file
from tests.videos import encode, spelt


def read(folder, text, name='t.csv', **options):
    (folder / name).write_text(text)
    return read_tube_file(folder / name, **options)


@pytest.mark.parametrize(
    'header',
    [
        'filename,sentence',
        'Video,Caption',
        'File name,Description',
        'video_path,text',
        'Clip,Prompt',
    ],
)
def test_the_usual_header_names(tmp_path, header):
    (record,) = read(tmp_path, f'{header}\na.mp4,a dog')
    assert (record.video.name, record.query, record.extra) == ('a.mp4', 'a dog', {})


def test_another_name_counts_only_where_ours_is_absent_and_it_is_the_only_one(tmp_path):
    (record,) = read(tmp_path, 'video,file,caption,query\na.mp4,x,y,a dog')
    assert (record.query, record.extra) == ('a dog', {'file': 'x', 'caption': 'y'})
    with pytest.raises(InputError, match='"caption" and "text" could both be the query'):
        read(tmp_path, 'video,caption,text\na.mp4,x,y')


def test_quotes_that_belong_to_the_sentence(tmp_path):
    rows = 'video\tquery\na.mp4\t"Stop" sign\n"b.mp4"\t"a" and "b"\n'
    rows += 'c.mp4\t"say ""hi"""\nd.mp4\ta 5" nail'
    found = [(x.video.name[0], x.query) for x in read(tmp_path, rows, 't.tsv')]
    assert found == [
        ('a', '"Stop" sign'),
        ('b', '"a" and "b"'),
        ('c', 'say "hi"'),
        ('d', 'a 5" nail'),
    ]


@pytest.mark.parametrize(
    'cell', ['~/a b.mp4', "'{}/a b.mp4'", '"""{}/a b.mp4"""', 'file://{}/a%20b.mp4']
)
def test_paths_as_they_are_pasted(tmp_path, monkeypatch, cell):
    monkeypatch.setenv('HOME', str(home := tmp_path / 'home'))
    assert read(tmp_path, f'video,query\n{cell.format(home)},it')[0].video == home / 'a b.mp4'


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    """Its video shows a frame every 10 seconds, for 100 seconds."""
    folder = tmp_path_factory.mktemp('timed')
    encode(
        folder / 'a.mkv', map(spelt, range(10)), options={'bf': '0'}, times=range(0, 10**5, 10**4)
    )
    return folder


@pytest.mark.parametrize(
    ('header', 'cells', 'segment'),
    [
        ('start;end', '20;65.5', (2, 6)),
        ('Start time;End time', '0:20;1:05', (2, 6)),
        ('from;to', '00:00:25,500;00:01:10,000', (2, 6)),
        ('start (s);end (s)', '20 s;1m5s', (2, 6)),
        ('start;end', '2.0E+01;65,500', (2, 6)),
        ('start;end', '\uff12\uff10;\uff11\uff1a\uff10\uff15', (2, 6)),
        ('start;end', '1:05;', (6, 9)),
        ('start;end', ';30', (0, 2)),
        ('start;end', '85;500', (8, 9)),
        ('start;end', ';', None),
        ('start_frame;end_frame', '3;4', (3, 4)),
    ],
)
@pytest.mark.parametrize('with_answers', [True, False])
def test_times_become_the_frames_that_are_shown_then(folder, header, cells, segment, with_answers):
    (record,) = read(folder, f'video;query;{header}\na.mkv;it;{cells}', with_answers=with_answers)
    assert record.segment == segment


@pytest.mark.parametrize(
    ('cells', 'message'),
    [
        ('soon,', r'"start" is .soon.\. Write a time'),
        ('30,20', 'starts at 30 s and ends at 20 s'),
        ('2:00,', '"start" is 2:00, and .* ends after'),
        ('0:00:00,1:05:00', '"end" is 1:05:00, and .* ends after'),
    ],
)
def test_a_time_that_cannot_be_meant_is_named(folder, cells, message):
    with pytest.raises(InputError, match=rf't\.csv:2: .*{message}'):
        read(folder, f'video,query,start,end\na.mkv,it,{cells}')


@pytest.mark.parametrize(
    ('column', 'cell', 'readings'),
    [('end', '1,050', '1.05 or 1050'), ('end_frame', '1,000', '1 or 1000')],
)
def test_a_comma_that_may_group_thousands_is_not_guessed(tmp_path, column, cell, readings):
    encode(tmp_path / 'a.mkv', [spelt(0)[:16, :16]] * 1100, times=range(0, 1_100_000, 1000))
    with pytest.raises(InputError, match=f'may be {readings}'):
        read(tmp_path, f'video,query,{column}\na.mkv,it,"{cell}"')


def test_a_workbook_reads_as_it_looks(folder):
    book = Workbook()
    book.active.append(['Notes, on a sheet of their own'])
    sheet = book.create_sheet('Clips')
    rows = [['My clips'], [], [None, 'ID', 'Video', 'Sentence', 'Start', 'End']]
    rows += [[None, 7, 'a.mkv', 'café', datetime.time(0, 20), datetime.time(1, 5)], []]
    rows += [[None, 8.0, 'a.mkv', 'it', 20.5, datetime.timedelta(seconds=65)]]
    for row in rows:
        sheet.append(row)
    sheet['E4'].number_format = sheet['F4'].number_format = 'h:mm'  # as on typing 0:20 and 1:05
    book.save(path := folder / 't.xlsx')
    found = [(x.id, x.query, x.segment, x.origin[-2:]) for x in read_tube_file(path)]
    assert found == [('7', 'café', (2, 6), ':4'), ('8', 'it', (2, 6), ':6')]

    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match='each hold a table'):
        read_tube_file(path)
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(InputError, match=r'Save it again as \.xlsx'):
        read_tube_file(path)


def test_the_samples(cases):
    assert read_tube_file(cases / 'start-end.csv')[0].segment == (5, 11)
    assert all(record.video.exists() for record in read_tube_file(cases / 'sentences.xlsx'))
