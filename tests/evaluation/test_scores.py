import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heart_mm.errors import InputError
from heart_mm.evaluation.metrics import TubeMetric
from heart_mm.evaluation.scores import Score, score, summarise, table_rows
from heart_mm.io.formats.hcstvg import read_hcstvg
from heart_mm.io.formats.vidstg import read_vidstg
from heart_mm.structures import Record, Tube

BOX, HALF, HIDDEN = [0, 0, 10, 10], [0, 0, 10, 5], [np.nan] * 4
NAMES = {'m_tIoU': 'm_tiou', 'm_vIoU': 'm_viou', 'vIoU@0.3': 'viou@0.3', 'vIoU@0.5': 'viou@0.5'}


def truth(first, boxes):
    return Record('1', Path('a.mp4'), 'it', answer=Tube.from_track(first, boxes), origin='t:1')


def test_a_worked_example():
    found = Tube.from_track(12, [HALF, BOX, BOX, BOX])
    assert score(truth(10, [BOX] * 4), found)[:2] == (2 / 6, 1.5 / 6)


def test_a_hidden_frame_counts_for_the_span_and_for_neither_side_of_viou():
    assert score(truth(0, [BOX, HIDDEN, BOX]), Tube.from_track(0, [HALF] * 4))[:2] == (3 / 4, 1 / 3)


def test_no_answer_no_overlap_and_no_box_score_zero():
    record = truth(0, [BOX] * 2)
    assert score(record, None)[:2] == score(record, Tube.from_track(2, [BOX]))[:2] == (0, 0)
    assert score(record, Tube.from_track(0, [HIDDEN, [3, 3, 3, 3]]))[:2] == (1, 0)


def test_a_truth_without_boxes_is_refused():
    with pytest.raises(InputError, match='t:1: no box'):
        score(truth(0, [HIDDEN]), None)


def test_thresholds_are_strict():
    summary = summarise([Score(1, 0.3), Score(1, 0.5), Score(1, 0.51), Score(0, 0)])
    assert (summary['vIoU@0.3'], summary['vIoU@0.5'], summary['m_tIoU']) == (50, 25, 75)


def metric_rows(records, tubes, protocol='paper'):
    metric = TubeMetric(protocol)
    samples = [
        dict(record=r, gt_tube=r.tube(), pred_tube=tube, segment=r.segment, ori_shape=r.frame_shape)
        for r, tube in zip(records, tubes, strict=True)
    ]
    metric.process(None, samples)
    return table_rows(metric.evaluate(len(samples)))


def test_the_whole_clip_row_and_unanswered_samples():
    record = Record('1', Path('a'), 'it', (0, 7), Tube.from_track(2, [HALF] * 2), None, (10, 10))
    rows = metric_rows([record] * 2, [record.tube(), None])
    assert (rows['all']['m_vIoU'], rows['all']['unanswered'], rows['all']['samples']) == (50, 1, 2)
    assert (rows['whole_clip']['m_tIoU'], rows['whole_clip']['m_vIoU']) == (25, 12.5)


def test_a_kind_cannot_take_the_place_of_another_row():
    records = [replace(truth(0, [BOX]), kind=kind) for kind in ('all', 'night/rain')]
    rows = metric_rows(records, [records[0].tube(), None])
    assert [rows[name]['m_vIoU'] for name in ('all', 'kind all', 'night/rain')] == [50, 100, 0]


def test_stcats_protocol_drops_a_last_frame_and_unanswered_samples():
    found = Tube.from_track(0, [BOX] * 10)
    inside, at_end = (replace(truth(first, [BOX] * 4), segment=(0, 9)) for first in (2, 6))
    assert score(inside, found, 'stcat')[:2] == (0.4, 0.4)
    assert score(at_end, found, 'stcat')[:2] == (0.3, 0.3)
    assert score(replace(inside, dataset='hcstvg'), found, 'stcat')[:2] == (0.3, 0.3)
    row = metric_rows([inside] * 2, [found, None], 'stcat')['all']
    assert (row['protocol'], row['m_vIoU'], row['samples'], row['unanswered']) == (
        'stcat',
        40,
        1,
        1,
    )


def test_tubedetrs_protocol_counts_five_frames_a_second():
    record = replace(truth(0, [BOX] * 6), segment=(0, 15), fps=25)  # frames 0, 5 and 10 count
    found = Tube.from_track(1, [BOX] * 4 + [HALF] * 9)
    assert score(record, found, 'tubedetr')[:2] == (5 / 14, 0.5 / 3)
    with pytest.raises(InputError, match=r't:1: .*"fps"'):
        score(replace(record, fps=None), found, 'tubedetr')


def test_siou_is_left_out_unless_the_boxes_cover_the_true_span():
    record, boxes = truth(0, [BOX] * 4), Tube.from_track(0, [HALF] * 6)
    found = replace(boxes, span=(4, 5))
    assert metric_rows([record], [found], 'stcat')['all']['m_sIoU'] == 50
    assert 'm_sIoU' not in metric_rows([record], [found.trimmed()], 'stcat')['all']


@pytest.mark.parametrize('protocol', ['paper', 'stcat', 'tubedetr'])
@pytest.mark.parametrize(
    ('name', 'source'),
    [
        ('vidstg', 'vidstg/with_boxes/test_annotations.json'),
        ('vidstg', 'converted/stcat/vstg_annos/test.json'),
        ('vidstg', 'converted/tubedetr/test.json'),
        ('constructed_video_end', 'golden/constructed_video_end_annotations.json'),
        ('hcstvg_v1', 'hcstvg_v1/test.json'),
        ('hcstvg_v1', 'converted/tubedetr/test_proc.json'),
    ],
)
def test_readers_and_metric_give_the_reference_values(annotations, name, source, protocol):
    golden = json.loads((annotations / f'golden/{name}.json').read_text())
    read = read_hcstvg if name == 'hcstvg_v1' else read_vidstg
    samples, records = golden['samples'], read(annotations / source, annotations / 'vidor')
    if name != 'hcstvg_v1':  # TubeDETR's file puts each record's questions first
        records.sort(key=lambda record: record.kind)
        samples.sort(key=lambda sample: (sample['kind'], sample['record'], sample['index']))

    for case, summary in golden['summary'].items():
        tubes = []
        for sample, record in zip(samples, records, strict=True):
            given = sample['cases'][case]
            track, (start, stop) = sample['tracks'][given['track']], given['span']
            boxes = Tube.from_track(track['first_frame'], track['xyxy'])
            tubes.append(Tube((start, stop - 1), boxes.frames, boxes.boxes))
            expected, scored = given['expected'][protocol], score(record, tubes[-1], protocol)
            wanted = (expected['tiou'], expected['viou'], expected.get('gt_viou'))
            assert (scored.tiou, scored.viou, scored.siou) == pytest.approx(wanted, abs=1e-8)
        rows = metric_rows(records, tubes, protocol)
        for kind, expected in summary[protocol].items():
            assert rows[kind]['samples'] == expected['n']
            for ours, theirs in NAMES.items():
                assert rows[kind][ours] / 100 == pytest.approx(expected[theirs], abs=1e-8)


corners = st.lists(st.integers(0, 12), min_size=4, max_size=4).map(sorted)
tracks = st.tuples(st.integers(0, 6), st.lists(corners, min_size=1, max_size=6))


@settings(derandomize=True, deadline=None)
@given(tracks, tracks)
def test_scores_equal_a_count_of_pixels_and_frames(true, found):
    def pixels(first, boxes):
        return {
            first + t: set(product(range(x1, x2), range(y1, y2)))
            for t, (x1, y1, x2, y2) in enumerate(boxes)
        }

    one, two = pixels(*true), pixels(*found)
    both, either = one.keys() & two.keys(), one.keys() | two.keys()
    overlap = sum(len(one[t] & two[t]) / max(1, len(one[t] | two[t])) for t in both)
    result = score(Record('', '', 'x', answer=Tube.from_track(*true)), Tube.from_track(*found))
    assert result[:2] == pytest.approx((len(both) / len(either), overlap / len(either)))
