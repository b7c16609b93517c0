import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from heart_mm.datasets.formats.hcstvg import read_hcstvg
from heart_mm.datasets.formats.vidstg import read_vidstg
from heart_mm.errors import InputError
from heart_mm.evaluation.metrics import TubeMetric, table_rows
from heart_mm.evaluation.scores import Score, score, summarise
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


def metric_rows(records, tubes):
    metric = TubeMetric()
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


@pytest.mark.parametrize(
    ('name', 'source'),
    [
        ('vidstg', 'vidstg/with_boxes/test_annotations.json'),
        ('constructed_video_end', 'golden/constructed_video_end_annotations.json'),
        ('hcstvg_v1', 'hcstvg_v1/test.json'),
    ],
)
def test_readers_and_metric_give_the_reference_values(annotations, name, source):
    golden = json.loads((annotations / f'golden/{name}.json').read_text())
    read = read_hcstvg if name == 'hcstvg_v1' else read_vidstg
    by_id = {record.id: record for record in read(annotations / source, annotations / 'vidor')}
    samples = golden['samples']
    records = [
        by_id[s.get('video') or '{vid}-{record}-{kind}-{index}'.format(**s)] for s in samples
    ]
    assert len(records) == len(by_id)

    for case, summary in golden['summary'].items():
        tubes = []
        for sample, record in zip(samples, records, strict=True):
            given = sample['cases'][case]
            track, (start, stop) = sample['tracks'][given['track']], given['span']
            boxes = Tube.from_track(track['first_frame'], track['xyxy'])
            tubes.append(Tube((start, stop - 1), boxes.frames, boxes.boxes))
            expected = given['expected']['paper']
            wanted = pytest.approx((expected['tiou'], expected['viou']), abs=1e-8)
            assert score(record, tubes[-1])[:2] == wanted
        rows = metric_rows(records, tubes)
        for kind, expected in summary['paper'].items():
            assert rows[kind]['samples'] == expected['n']
            for ours, theirs in NAMES.items():
                assert rows[kind][ours] / 100 == pytest.approx(expected[theirs], abs=1e-8)
