import json

import numpy as np
import pytest

from heart_mm.errors import InputError
from heart_mm.evaluation.objects import score_object, summarise_hits
from heart_mm.evaluation.tube_files import evaluate_files
from heart_mm.io.formats.tube_file import read_tube_file, write_tube_file
from heart_mm.io.formats.youcook2 import in_features, read_tracks
from heart_mm.structures import Record, Tube
from tests.helpers import HEART_MM, run, write_lines

SEGMENTS = 'youcookii_annotations_trainval.json'
LAYOUTS = 'yc2_bb_val_annotations.json', 'yc2_bb_val_annotations_2018.json'
KNOWN = {'official': (7.0476, 13), 'shi': (2.5586, 12)}


def central(segment, height, width):
    box = np.array([width, height, 3 * width, 3 * height]) / 4
    return Tube.from_track(segment[0], [box] * (segment[1] - segment[0] + 1))


def assert_known(summary, protocol):
    macro, hits = KNOWN[protocol]
    assert [round(summary[f'{kind}_macro'], 4) for kind in ('box', 'query')] == [macro, macro]
    assert (summary['box_hits'], summary['box_count']) == (hits, 285)
    assert (summary['query_hits'], summary['query_count']) == (hits, 275)
    assert summary['box_micro'] == pytest.approx(100 * hits / 285)
    assert summary['query_micro'] == pytest.approx(100 * hits / 275)


@pytest.mark.parametrize('protocol', KNOWN)
@pytest.mark.parametrize('layout', LAYOUTS)
def test_the_central_box_has_its_known_scores(youcook2, layout, protocol):
    records = read_tracks(youcook2 / layout, youcook2 / SEGMENTS, in_features('.'))
    hits = [score_object(x, central(x.segment, *x.frame_shape), protocol) for x in records]
    assert len({x.noun for x in hits if len(x.frames)}) == 25
    assert_known(summarise_hits(hits, protocol), protocol)


@pytest.mark.parametrize('protocol', KNOWN)
def test_so_it_has_through_convert_and_evaluate(youcook2, tmp_path, protocol):
    truth, found = tmp_path / 'true.jsonl', tmp_path / 'found.jsonl'
    run(HEART_MM, 'convert', youcook2 / LAYOUTS[1], truth, '--sentences', youcook2 / SEGMENTS)
    answers = [
        Record(
            x.id, x.video, x.query, answer=central(x.segment, x.extra['height'], x.extra['width'])
        )
        for x in read_tube_file(truth)
    ]
    write_tube_file(found, answers)
    command = HEART_MM, 'evaluate', '--gt', truth, '--pred', found, '--protocol', protocol
    assert_known(json.loads(run(*command, '--json').stdout), protocol)
    header, row = (line.split() for line in run(*command).stdout.splitlines())
    assert (header[:3], row[1]) == (
        [protocol, 'protocol', 'box_macro'],
        f'{KNOWN[protocol][0]:.2f}',
    )


def thing(noun, boxes, query='a pan, eggs and a lid', **fields):
    tube = Tube.from_track(0, boxes)
    return Record(noun, 'a.mp4', query, answer=tube, noun=noun, frame_shape=(224, 224), **fields)


def summary(pairs, protocol='official', proposals=None):
    hits = [score_object(x, y and Tube.from_track(0, y), protocol, proposals) for x, y in pairs]
    return summarise_hits(hits, protocol)


A, B, FAR, HIDDEN = [0, 0, 20, 20], [50, 50, 70, 70], [150, 150, 170, 170], [np.nan] * 4


def test_a_worked_example():
    pairs = [
        (thing('egg', [A, A, HIDDEN]), [A, FAR, A]),
        (thing('Eggs', [B, HIDDEN, B]), [A, FAR, B]),  # a second of its class
        (thing('pan', [B]), [B]),
        (thing('lid', [FAR]), None),
    ]
    proposals = np.array([0, 1]), np.array([[A, A, B, [0, 0, 99, 99]], [B, FAR, FAR, FAR]], float)
    assert summary(pairs, proposals=proposals) == pytest.approx(
        dict(
            box_macro=100 * (2 / 4 + 1 + 0) / 3,
            box_micro=50,
            box_hits=3,
            box_count=6,
            query_macro=100 * (2 / 3 + 1 + 0) / 3,
            query_micro=60,
            query_hits=3,
            query_count=5,
            upper_bound=100 * (2 / 4 + 1 + 0) / 3,  # frame 2 has no proposals
            random=100 * ((1 / 2 + 1 / 4) / 4 + 1 / 4 + 0) / 3,
            samples=4,
        )
    )


@pytest.mark.parametrize(
    ('truth', 'answer', 'official', 'shi'),
    [
        ([0, 0, 20, 20], [0, 0, 20, 10], 0, 100),  # one half exactly, and 11 of 21 rows
        ([0, 0, 19, 19], [0, 0, 19, 9], 0, 100),  # 10 of 20 rows
        ([0, 0, 20, 20], [0, 0, 20, 9], 0, 0),
        ([0, 0, 20, 20], [0, 0, 20, 10.1], 100, 100),
        ([0.9, 0, 1.9, 20], [1, 0, 2.4, 20], 100, 0),  # truncation moves the true box
    ],
)
def test_the_protocols_differ_at_the_threshold(truth, answer, official, shi):
    pairs = [(thing('pan', [truth]), [answer])]
    assert [summary(pairs, name)['box_micro'] for name in KNOWN] == [official, shi]


def test_shi_asks_only_what_the_sentence_names_and_averages_youcook2_over_67_classes():
    pairs = [(thing('egg', [A]), [A]), (thing('oil', [A]), [A])]
    assert [summary(pairs, name)['box_macro'] for name in KNOWN] == [100, 50]
    pairs[0] = thing('egg', [A], dataset='youcook2'), [A]
    assert [summary(pairs, name)['box_macro'] for name in KNOWN] == pytest.approx([100, 100 / 67])


def test_the_predicted_span_does_not_count():
    answer = Tube((1, 1), np.arange(2), np.array([A, A], float))
    assert score_object(thing('pan', [A, A]), answer, 'official').predicted.tolist() == [True, True]


@pytest.mark.parametrize(
    ('changes', 'protocol', 'message'),
    [
        ({'noun': None}, 'official', r'true.jsonl:1: .*"noun"'),
        ({'width': 'wide'}, 'shi', r'true.jsonl:1: .*"width" and "height"'),
        ({'boxes': None}, 'shi', 'true.jsonl:1: no boxes'),
        ({'boxes': {'0': None}}, 'shi', 'No true box is visible'),
    ],
)
def test_a_truth_that_cannot_be_scored_is_named(tmp_path, changes, protocol, message):
    row = dict(video='a.mp4', query='a pan', noun='pan', boxes={'0': A}, width=99, height=99)
    with pytest.raises(InputError, match=message):
        evaluate_files(
            write_lines(tmp_path / 'true.jsonl', row | changes),
            write_lines(tmp_path / 'found.jsonl', row),
            protocol,
        )
