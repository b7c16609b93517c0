import json
from collections import Counter

import numpy as np
import pytest

from heart_mm.errors import InputError
from heart_mm.io.formats.hcstvg import read_hcstvg
from heart_mm.io.formats.vidstg import read_video_list, read_vidstg
from heart_mm.registry import DATASETS
from tests.helpers import write_json
from tests.trees import hcstvg_tree, vidstg_tree


@pytest.mark.parametrize('split', ['val', 'test'])
@pytest.mark.parametrize('domain', ['all', 'indoor', 'outdoor'])
def test_real_vidstg_counts(annotations, split, domain):
    expected = json.loads((annotations / 'vidstg/expected_counts.json').read_text())[split][domain]
    videos = None if domain == 'all' else annotations / f'i2o/{split}_{domain}_video_list.json'
    records = read_vidstg(
        annotations / f'vidstg/{split}_annotations.json', annotations / 'vidor', videos
    )
    assert expected == {
        'records': len({record.origin for record in records}),
        'videos': len({record.video for record in records}),
        **Counter(record.kind for record in records),
    }
    assert len({record.id for record in records}) == len(records)


@pytest.mark.parametrize(
    ('split', 'counts'), [('train', [3386, 2177]), ('val', [358, 260]), ('test', [429, 314])]
)
def test_real_i2o_lists_split_vidstg(annotations, split, counts):
    paths = (annotations / f'i2o/{split}_{d}_video_list.json' for d in ('indoor', 'outdoor'))
    indoor, outdoor = map(read_video_list, paths)
    assert [len(indoor), len(outdoor)] == counts
    listed = json.loads((annotations / f'vidstg/{split}_files.json').read_text())
    assert indoor | outdoor == set(listed)


def test_real_hcstvg_v2_queries_have_no_answers(annotations, tmp_path):
    records = read_hcstvg(annotations / 'hcstvg_v2/query_v2.json', tmp_path)
    assert len(records) == 40
    assert records[0].query == 'The man in blue clothes stands up and raises his hand.'
    assert not any(record.answer for record in records)


def test_vidstg_conventions(tmp_path):
    vidstg_tree(tmp_path)
    caption, question, *_ = read_vidstg(
        tmp_path / 'vidstg/annotations/test_annotations.json', tmp_path / 'vidor'
    )
    assert caption.video == tmp_path / 'vidor/video/0007/2001.mp4'
    assert (caption.segment, caption.tube().span) == ((2, 19), (8, 19))
    assert caption.tube().boxes[[0, -1]].tolist() == [[8, 4, 38, 40], [19, 4, 49, 40]]
    assert (question.kind, question.tube().boxes[0].tolist()) == ('interrogative', [1, 2, 9, 12])


def test_a_gap_in_a_vidor_track_is_hidden(tmp_path):
    vidstg_tree(tmp_path)
    path = tmp_path / 'vidor/validation/0007/2001.json'
    tracks = json.loads(path.read_text())
    tracks['trajectories'][9].pop()
    write_json(path, tracks)
    record = read_vidstg(tmp_path / 'vidstg/annotations/test_annotations.json', tmp_path)[0]
    assert np.isnan(record.tube().boxes[:3, 0]).tolist() == [False, True, False]


@pytest.mark.parametrize(
    'spelling',
    [
        {'caption': 'He sits.', 'height': 360, 'width': 480},
        {'English': 'He sits.', 'Chinese': '他坐下', 'img_size': [360, 480, 3], 'ed_frame': 99},
    ],
)
def test_hcstvg_conventions(tmp_path, spelling):
    entry = {'st_frame': 3, 'img_num': 500, 'bbox': [[1, 2, 10, 20], [2, 2, 10, 20]], **spelling}
    (tmp_path / 'part3').mkdir()
    (tmp_path / 'part3/7_a.b.MP4').touch()
    (record,) = read_hcstvg(write_json(tmp_path / 'a.json', {'7_a.b.mkv': entry}), tmp_path)
    assert (record.query, record.video) == ('He sits.', tmp_path / 'part3/7_a.b.MP4')
    assert (record.frame_shape, record.segment, record.tube().span) == (
        (360, 480),
        (0, 499),
        (2, 3),
    )
    assert record.tube().boxes.tolist() == [[1, 2, 11, 22], [2, 2, 12, 22]]


def test_another_layout_is_named(tmp_path):
    path = write_json(tmp_path / 'test.json', [{'vid': '1'}])
    with pytest.raises(InputError, match=r"test.json, record 0: .*'used_segment' is missing"):
        read_vidstg(path, tmp_path)
    with pytest.raises(InputError, match=r"test.json, record 0: .*'video_path' is missing"):
        read_hcstvg(path, tmp_path)
    with pytest.raises(InputError, match='caches are pickles'):
        read_vidstg(tmp_path / 'vidstd-test-anno.cache', tmp_path)


@pytest.mark.parametrize('prepared', ['stcat/vstg_annos/test.json', 'tubedetr/test.json'])
def test_real_prepared_vidstg_is_the_original_and_needs_only_videos(
    annotations, tmp_path, prepared
):
    def content(record):
        tube = record.tube()
        return record.kind, record.query, record.segment, record.fps, tube.span, tube.boxes.tolist()

    (tmp_path / 'videos').mkdir()
    (tmp_path / 'videos/11566930393.mp4').touch()
    cfg = dict(ann_file=str(annotations / 'converted' / prepared), vidor_root=tmp_path)
    records = DATASETS.build(dict(type='VidSTGDataset', **cfg)).read_records()
    original = read_vidstg(annotations / 'vidstg/with_boxes/test_annotations.json', annotations)
    assert sorted(map(content, records)) == sorted(map(content, original))
    assert len({record.id for record in records}) == 8
    assert {record.video for record in records} == {tmp_path / 'videos/11566930393.mp4'}


def test_stcats_prepared_file_with_a_gap_a_list_and_too_few_boxes(tmp_path):
    box = dict(xmin=1, ymin=2, xmax=3, ymax=4)
    entry = {
        'vid': '7',
        'fps': 25,
        'height': 9,
        'width': 9,
        'qtype': 'inter',
        'used_segment': {'begin_fid': 10, 'end_fid': 22},
        'ori_temp_gt': {'begin_fid': 20, 'end_fid': 23},
        'sentence': {'description': 'who?'},
        'target_bboxs': [box, {}, box],
    }
    path = write_json(tmp_path / 'test.json', {'0': entry, '1': entry | {'vid': '8'}})
    (record,) = read_vidstg(path, tmp_path, write_json(tmp_path / 'list.json', ['7.mp4']))
    assert (record.id, record.kind, record.tube().span) == ('7-0', 'interrogative', (20, 22))
    assert np.isnan(record.tube().boxes[:3, 0]).tolist() == [False, True, False]
    with pytest.raises(InputError, match=r'record 0: .*the sentence is None'):
        read_vidstg(write_json(path, {'0': entry | {'sentence': {'description': None}}}), tmp_path)
    with pytest.raises(InputError, match=r'record 0: .*1 boxes for a span of 3'):
        read_vidstg(write_json(path, {'0': entry | {'target_bboxs': [box]}}), tmp_path)


@pytest.mark.parametrize(
    ('lost', 'message'),
    [
        (
            'video/0007/2002.mp4',
            r'record 1: the video .*2002.mp4 is missing. Found 1 of the 2 .*Unpack',
        ),
        ('validation/0007/2002.json', r'record 1: 2002.json is missing. Unpack'),
    ],
)
def test_a_partial_download_is_named(tmp_path, lost, message):
    vidstg_tree(tmp_path)
    (tmp_path / 'vidor' / lost).unlink()
    annotations = str(tmp_path / 'vidstg/annotations/test_annotations.json')
    with pytest.raises(InputError, match=message):
        DATASETS.build(dict(type='VidSTGDataset', ann_file=annotations, vidor_root=tmp_path))


def test_only_labelled_training_leaves_out_a_span_that_misses_its_segment(tmp_path):
    vidstg_tree(tmp_path)
    path = tmp_path / 'vidstg/annotations/train_annotations.json'
    first, second = json.loads(path.read_text())
    write_json(path, [first, second | {'used_segment': {'begin_fid': 0, 'end_fid': 7}}])
    cfg = dict(type='VidSTGDataset', ann_file=str(path), vidor_root=tmp_path)
    uses = [{}, {'labelled': False}, {'test_mode': True}]
    assert [len(DATASETS.build(cfg | use)) for use in uses] == [2, 4, 4]


def test_videos_can_be_excluded(tmp_path):
    hcstvg_tree(tmp_path)
    path = tmp_path / 'hcstvg/v1/train.json'
    write_json(path, json.loads(path.read_text()) | {'9_broken.mkv': 'He sits.'})
    cfg = dict(type='HCSTVGDataset', ann_file=str(path), video_root=tmp_path)
    assert len(DATASETS.build(cfg | {'exclude_videos': ['9_broken.mkv']})) == 1
